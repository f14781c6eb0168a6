preparation:
  read: {path: train.csv, types: {id: str, attribute_ids: str}}
  split: {test_size: 0.15, seed: 0}
  disjoint: [id]
  tables:
    public/train.csv: train
    private/answers.csv: test
    public/sample_submission.csv: {set: {attribute_ids: 0 1 2}}
  media:
    - {from: "train/{id}.png", train: public/train/, test: public/test/}
  files: {labels.csv: public/}
