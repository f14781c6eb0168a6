preparation:
  read: {path: train.csv, columns: [image_id, label]}
  split: {test_size: 0.1, seed: 0}
  tables:
    public/train.csv: train
    private/test.csv: test
    public/sample_submission.csv: {set: {label: 4}}
  media:
    - {from: "train_images/{image_id}", train: public/train_images/, test: public/test_images/}
  files: {label_num_to_disease_map.json: public/}
