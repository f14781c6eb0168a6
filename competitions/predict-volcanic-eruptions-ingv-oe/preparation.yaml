preparation:
  read: {path: train.csv, columns: [segment_id, time_to_eruption]}
  split: {test_size: 0.1, seed: 0}
  disjoint: [segment_id]
  tables:
    public/train.csv: train
    private/test.csv: test
    public/sample_submission.csv: {set: {time_to_eruption: 0}}
  media:
    - {from: "train/{segment_id}.csv", train: public/train/, test: public/test/}
