preparation:
  read: train_labels.csv
  # The test share is Kaggle's.
  split: {seed: 0, order: raw}
  disjoint: [id]
  tables:
    public/train_labels.csv: train
    private/answers.csv: test
    public/sample_submission.csv: {columns: [id, label], set: {label: 0}}
  media:
    - {from: "train/{id}.tif", train: public/train/, test: public/test/}
