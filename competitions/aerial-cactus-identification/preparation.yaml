preparation:
  read: train.csv
  split: {test_size: 0.19, seed: 0}
  disjoint: [id]
  tables:
    public/train.csv: train
    private/test.csv: test
    public/sample_submission.csv: {columns: [id, has_cactus], set: {has_cactus: 0.5}}
  media:
    - {from: "train.zip!train/{id}", train: public/train.zip!, test: public/test.zip!}
