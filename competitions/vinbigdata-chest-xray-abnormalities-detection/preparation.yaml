preparation:
  read: train.csv
  split: {test_size: 0.1, seed: 0, by: image_id, order: raw}
  real_rows: {train_images: 13500, test_images: 1500}
  tables:
    public/train.csv: train
    private/answers.csv: boxes
    private/gold_submission.csv: gold
    public/sample_submission.csv: {rows: test_images, set: {PredictionString: 14 1 0 0 1 1}}
  media:
    - {from: "train/{image_id}.dicom", train: public/train/, test: public/test/}
