name: Plant Pathology 2020 - FGVC7
summary: >-
  Diagnose apple leaves from photographs. Submit exactly `image_id`, `healthy`, `multiple_diseases`, `rust`
  and `scab`, a score for each. The metric is the mean of the four areas under the ROC curve.
category: Image Classification
complexity: low
size_gb: 0.8
splits: [low, split75]
metric: mean-column-wise-roc-auc
is_lower_better: false
leaderboard:
  teams: 1318
  thresholds: {gold: 0.97836, silver: 0.97465, bronze: 0.97361, median: 0.94852}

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

grading:
  id: image_id
  targets: [healthy, multiple_diseases, rust, scab]
  columns: exact
  metric: auc

defects:
  - kind: other
    text: >-
      The official description shows a column `combinations` and lower-case ids, both of which are rejected.

checksums:
  zip: 741d4c394bd458d56b8ebf905bb3918a
  public:
    sample_submission.csv: 7a67fc684abd73d9d1afc554e8d5cf07
    test.csv: 4a6cc8292989880ba253a124634efff1
    train.csv: f99c8adb1be7d3f0a5c96fe804fcf3f3
  private:
    test.csv: 8835c3fd71013bd15ea81566d4f85d7b
  assets:
    description.md: 7f8f8f91d7d67bfe28b7600765dda4e19fa3faccd256ded4877fff8fa493319e
    description_obfuscated.md: c7bda0e71943239fcde1db1ee45df2870f74908c4f2c0af203d4ef061a4d2187
    kernels.txt: cf4ee5f847bf5691bd1458a08b03378d82fb2d39b8e58381148f7168c6175f0a
    leaderboard.csv: 2f40bed8e0cace49fb3202e3a1d55f9924e6591f528537bb029426294fcf6e55
