preparation:
  read: train.csv
  split: {test_size: 0.1, seed: 0}
  disjoint: [Id]
  tables:
    public/train.csv: train
    private/test.csv: test
    public/test.csv: {drop: [Pawpularity]}
    public/sample_submission.csv: {rows: sample, columns: [Id, Pawpularity]}
  media:
    - {from: "train/{Id}.jpg", train: public/train/, test: public/test/}
  settings: {sample_seed: 0}
