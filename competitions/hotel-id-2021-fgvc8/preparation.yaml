preparation:
  # The real table lists this image twice.
  read: {path: train.csv, without: {image: [ce27d36c9147cc19.jpg]}}
  split: {test_size: 0.1, seed: 0}
  disjoint: [image]
  tables:
    public/train.csv: train
    private/test.csv: test
    public/sample_submission.csv:
      {columns: [image, hotel_id], set: {hotel_id: 36363 53586 18807 64314 60181}}
  media:
    - from: train_images/{chain}/{image}
      train: public/train_images/{chain}/
      test: public/test_images/
      hide_origin: true
