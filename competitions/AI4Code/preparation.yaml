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
