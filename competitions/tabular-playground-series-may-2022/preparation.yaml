preparation:
  read: train.csv
  split: {test_size: 100000, seed: 0}
  renumber: {column: id, continued: true}
  tables:
    public/train.csv: train
    private/test.csv: test
    public/test.csv: {drop: [target]}
    private/gold_submission.csv: {columns: [id, target]}
    public/sample_submission.csv: {columns: [id], set: {target: 0.5}}
