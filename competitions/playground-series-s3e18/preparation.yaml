preparation:
  read: {path: train.csv, columns: 38}
  split: {test_size: 0.1, seed: 0}
  tables:
    public/train.csv: train
    private/test.csv: test
    public/test.csv: {drop: [EC1, EC2, EC3, EC4, EC5, EC6]}
    public/sample_submission.csv: {columns: [id], set: {EC1: 0.5, EC2: 0.5}}
