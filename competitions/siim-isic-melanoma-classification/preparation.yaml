preparation:
  read:
    path: train.csv
    floats: legacy
    columns: [
      image_name, patient_id, sex, age_approx, anatom_site_general_challenge, diagnosis, benign_malignant,
      target
      ]
  tables:
    public/train.csv: train
    public/test.csv: {drop: [diagnosis, benign_malignant, target]}
    private/test.csv: {columns: [image_name, target]}
    public/sample_submission.csv: {columns: [image_name], set: {target: 0}}
  media:
    - {from: "train/{image_name}.dcm", train: public/train/, test: public/test/}
    - {from: "jpeg/train/{image_name}.jpg", train: public/jpeg/train/, test: public/jpeg/test/}
  settings: {test_shards: [train00-2071.tfrec, train06-2071.tfrec]}
