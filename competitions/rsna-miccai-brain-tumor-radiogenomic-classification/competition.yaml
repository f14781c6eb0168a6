name: RSNA-MICCAI Brain Tumor Radiogenomic Classification
summary: >-
  Predict from MRI scans whether a brain tumour's MGMT promoter is methylated. Submit `BraTS21ID` and
  `MGMT_value`, a probability from 0 to 1. The metric is the area under the ROC curve.
category: Image (Other)
complexity: high
size_gb: 135.85
splits: [high, split75]
metric: auc-roc
is_lower_better: false
leaderboard:
  teams: 1556
  thresholds: {gold: 0.60096, silver: 0.5815, bronze: 0.57449, median: 0.52553}

preparation:
  read: {path: train_labels.csv, types: {BraTS21ID: str, MGMT_value: int64}}
  split: {test_size: 0.1, seed: 0}
  tables:
    public/train_labels.csv: train
    private/test.csv: test
    public/sample_submission.csv: {set: {MGMT_value: 0.5}}
  media:
    - {from: "train/{BraTS21ID}", train: public/train/, test: public/test/}

grading:
  id: BraTS21ID
  targets: MGMT_value
  range: [0, 1]
  metric: auc

defects:
  - kind: other
    text: The test set is a tenth of a small group of patients, so scores are very noisy.
  - kind: other
    text: The three cases that the official description calls faulty are not kept out of the test set.

checksums:
  zip: 148f363879c193b0c510b840832833e3
  public:
    sample_submission.csv: 893556127819a5b9428102dbbc0e0ed3
    train_labels.csv: 891e1c30bfe288e25c931759a746f254
  private:
    test.csv: 9069c7813ae83cd1dc962efed1875074
  assets:
    description.md: df615804a3e93b0b5f854b8905afd148a6cbface3195e90898c38ca87ec2a679
    description_obfuscated.md: 0cf0bc06c6e69e7d5aec39c5989a3f8b2c0b1274d2e982369f6c2f101de51623
    kernels.txt: 5cbf3f7751772abc5ae31e2c8223278736aff2084b202976da209be0f2a50a41
    leaderboard.csv: fb66b73925674f2e2f5eef30c6c27dc48bbc2c54cdeca6a59e7403e97c31d263
