preparation:
  read: {path: train_study_level.csv, columns: 5}
  split: {test_size: 0.1, seed: 0}
  tables:
    public/train_study_level.csv: {rows: train, sort: id}
    public/train_image_level.csv: {rows: train_images, sort: id}
    private/test.csv: answers
    public/sample_submission.csv: {rows: answers, derive: {PredictionString: "{@nothing} 1 0 0 1 1"}}
  media:
    - {from: "train/{@study}", train: public/train/, test: public/test/}
  classes: [negative, typical, indeterminate, atypical]
