preparation:
  read: {path: train.csv, columns: 8}
  split: {test_size: 9914, seed: 0}
  batch_rows: 1000000
  disjoint: [key]
  tables:
    public/labels.csv: train
    private/test.csv: test
    public/test.csv: {drop: [fare_amount]}
    public/sample_submission.csv: {columns: [key], set: {fare_amount: 11.35}}
  files: {GCP-Coupons-Instructions.rtf: public/}
