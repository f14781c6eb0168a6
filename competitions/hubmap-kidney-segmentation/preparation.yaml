preparation:
  read: {path: train.csv, columns: [id, encoding]}
  split: {test_size: 3, seed: 0}
  real_rows: {train: 12}
  tables:
    public/train.csv: train
    public/HuBMAP-20-dataset_information.csv: information
    private/test.csv: {columns: [id, encoding, width_pixels, height_pixels]}
    private/gold_submission.csv: {columns: [id, encoding], rename: {encoding: predicted}}
    public/sample_submission.csv: {columns: [id], set: {predicted: ""}}
    public/test/sample_submission.csv: {columns: [id], set: {predicted: ""}}
  media:
    - {from: "train/{id}.tiff", train: public/train/, test: public/test/}
    - {from: "train/{id}.json", train: public/train/, test: public/test/}
    - {from: "train/{id}-anatomical-structure.json", train: public/train/, test: public/test/}
