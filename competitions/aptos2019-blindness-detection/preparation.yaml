preparation:
  read: train.csv
  split: {test_size: 0.1, seed: 0}
  disjoint: [id_code]
  tables:
    public/train.csv: train
    private/test.csv: test
    public/test.csv: {drop: [diagnosis]}
    public/sample_submission.csv: {set: {diagnosis: 0}}
  media:
    - {from: "train_images/{id_code}.png", train: public/train_images/, test: public/test_images/}
