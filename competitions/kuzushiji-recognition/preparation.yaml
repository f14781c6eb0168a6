preparation:
  read: train.csv
  split: {test_size: 0.1, seed: 0}
  tables:
    public/train.csv: train
    private/test.csv: test
    private/gold_submission.csv: points
    public/sample_submission.csv: {set: {labels: U+003F 1 1 U+FF2F 2 2}}
  media:
    - from: train_images.zip!{image_id}.jpg
      train: public/train_images.zip!
      test: public/test_images.zip!
  files: {unicode_translation.csv: public/}
