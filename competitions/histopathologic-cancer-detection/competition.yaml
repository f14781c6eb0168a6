name: Histopathologic Cancer Detection
summary: >-
  Detect tumour tissue at the centre of small patches of pathology slides. Submit `id` (the file name without
  `.tif`) and `label`, a probability from 0 to 1. The metric is the area under the ROC curve.
category: Image (Other)
complexity: low
size_gb: 7.76
splits: [low, split75]
metric: auc-roc
is_lower_better: false
leaderboard:
  teams: 1149
  thresholds: {gold: 0.9835, silver: 0.9798, bronze: 0.9738, median: 0.9477}
answers: private/answers.csv

preparation:
  read: train_labels.csv
  # The test share is Kaggle's.
  split: {seed: 0, order: raw}
  disjoint: [id]
  tables:
    public/train_labels.csv: train
    private/answers.csv: test
    public/sample_submission.csv: {columns: [id, label], set: {label: 0}}
  media:
    - {from: "train/{id}.tif", train: public/train/, test: public/test/}

grading:
  id: id
  targets: label
  range: [0, 1]
  metric: auc

defects:
  - kind: other
    text: Patches of one slide can be in both the training and the test set.

checksums:
  zip: a49ad4e5cf84b7df1ccb1f58526d2e21
  public:
    sample_submission.csv: 8016b8be0087d487ff38ac46f646a01d
    train_labels.csv: 806d8b128caeeaf4d0091bd6034cd0fb
  private:
    answers.csv: 949d1acc553f3a04b89262f6e24e9fc7
  assets:
    description.md: 00a703c776bba4215bbb8d45bcd3e27428e60f7a38b0e9444c9b6e64c69d59db
    description_obfuscated.md: 024e3ec816d3ed7996982d3c1ec46020baf09b31c8aa84c8e7911f466bcbcfea
    kernels.txt: 6ab8071c05da6fd3ba6dfe0293e91765dd5067eac8347a269debcf9c8cdc7868
    leaderboard.csv: 6d98b168a42f292c67d800a8943b25de62abca9ca0d28921aab2dcdd9a798544
