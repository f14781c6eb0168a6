preparation:
  read: {path: train_labels.csv, types: {BraTS21ID: str, MGMT_value: int64}}
  split: {test_size: 0.1, seed: 0}
  tables:
    public/train_labels.csv: train
    private/test.csv: test
    public/sample_submission.csv: {set: {MGMT_value: 0.5}}
  media:
    - {from: "train/{BraTS21ID}", train: public/train/, test: public/test/}
