preparation:
  read: train.csv
  split: {test_size: 0.1, seed: 0}
  tables:
    public/train.csv: train
    private/test.csv: test
    public/test.csv: {drop: [score]}
    public/sample_submission.csv: {columns: [id], set: {score: 0}}
