preparation:
  read: train.csv
  split: {test_size: 0.1, seed: 0}
  disjoint: [Id]
  tables:
    public/train.csv: train
    private/test.csv: test
    public/test.csv: {drop: [Cover_Type]}
    public/sample_submission.csv: {columns: [Id], set: {Cover_Type: 2}}
