preparation:
  read: {path: train.csv, columns: [image_id, healthy, multiple_diseases, rust, scab]}
  split: {test_size: 0.1, seed: 0}
  renumber: {column: image_id, train_prefix: Train_, test_prefix: Test_}
  classes: [healthy, multiple_diseases, rust, scab]
  tables:
    public/train.csv: train
    private/test.csv: test
    public/test.csv: {columns: [image_id]}
    public/sample_submission.csv: {columns: [image_id], uniform: true}
  media:
    - from: images/{@image_id}.jpg
      train: public/images/{image_id}.jpg
      test: public/images/{image_id}.jpg
