name: Google AI4Code - Understand Code in Python Notebooks
summary: >-
  Put the cells of Python notebooks back in order; the code cells are given in order and the markdown cells
  are shuffled. Submit `id` and `cell_order`, all of a notebook's cell ids separated by spaces. The metric is
  Kendall's tau, pooled over the notebooks.
category: Text Classification
complexity: medium
size_gb: 2.16
splits: [medium, split75]
metric: kendall-tau
is_lower_better: false
leaderboard:
  teams: 1025
  thresholds: {gold: 0.9006, silver: 0.8598, bronze: 0.8534, median: 0.8257}
answers: private/test_orders.csv

preparation:
  read: train_ancestors.csv
  split: {test_size: 20000, seed: 0, by: ancestor_id}
  tables:
    public/train_ancestors.csv: train
    public/train_orders.csv: {from: train_orders.csv, rows: train, match: id}
    private/test_orders.csv: answers
    public/sample_submission.csv: {rows: answers, derive: {cell_order: "{@as_stored}"}, columns: [id, cell_order]}
  media:
    - {from: "train/{id}.json", train: public/train/, test: public/test/}

grading:
  id: id
  targets: cell_order
  metric: kendall_tau

defects:
  - kind: other
    text: Large families of forked notebooks are more likely than others to be in the test set.

checksums:
  zip: 0c118bd40925cdc0ca35e5e22460f836
  public:
    sample_submission.csv: dc03df9d2f67ead372ce0a244360268a
    train_ancestors.csv: 5a4c8b08ea96ac4039515cba1832da4f
    train_orders.csv: b537c96c54e435385363b670b7672cba
  private:
    test_orders.csv: 58e1e03e110aa2d805cd84f6e6a6477f
  assets:
    description.md: 586a80648f36df032feed42b6e397fb7d3db7c1465ef09e62b858e78855801d1
    description_obfuscated.md: f9fcf8d7836d07df14e4155316718b7882dfeb874bfb143203e72db2b506eb0e
    kernels.txt: 510d8f560e670f6b23152d7747b4ef345560580a162bceb5143100875832a6a9
    leaderboard.csv: 086ebfd7d2bc3093587b134109f7e98aedde0301813485f64d0414d7947970b9
