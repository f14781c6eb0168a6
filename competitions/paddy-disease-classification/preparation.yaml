preparation:
  read: train.csv
  split: {train_size: 0.75, seed: 0}
  disjoint: [image_id]
  tables:
    public/train.csv: train
    private/test.csv: test
    public/sample_submission.csv: {columns: [image_id], set: {label: ""}}
  media:
    - from: train_images/{label}/{image_id}
      train: public/train_images/{label}/
      test: public/test_images/
      hide_origin: true
