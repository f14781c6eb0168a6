preparation:
  read: train.csv
  split: {test_size: 0.2, seed: 0}
  disjoint: [image]
  tables:
    public/train.csv: train
    private/answers.csv: test
    public/sample_submission.csv: {columns: [image, labels], set: {labels: healthy}}
  media:
    - {from: "train_images/{image}", train: public/train_images/, test: public/test_images/}
