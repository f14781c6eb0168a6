name: Leaf Classification
summary: >-
  Identify 99 plant species from leaf silhouettes and features of their margin, shape and texture. Submit
  exactly `id` and a probability column for each species; each row must sum to 1 within 0.00001. The metric is
  multi-class log loss.
category: Image Classification
complexity: low
size_gb: 0.036
splits: [low, split75]
metric: multi-class-log-loss
is_lower_better: true
leaderboard:
  teams: 1596
  thresholds: {gold: 0.0, silver: 0.00791, bronze: 0.01526, median: 0.108345}

grading:
  id: id
  columns: exact
  range: [0, 1]
  row_sum: {tolerance: 1.1e-5}
  metric: log_loss

defects:
  - kind: other
    text: >-
      Rows that do not sum to 1 are rejected, although the official description says that they are rescaled.
  - kind: other
    text: >-
      Probabilities are clipped at 2.2e-16 where Kaggle used 1e-15, so a certain mistake costs slightly more.
  - kind: other
    text: The test set has about one row for each class, so scores are noisy.

checksums:
  zip: 043bdec7fadb7922978b7484217b6007
  public:
    sample_submission.csv: e9fbff4eafce74b4905feffdaa9e5859
    test.csv: 52a1b1a2b6fb392986b9579dd52036c7
    train.csv: 02920a969976f89192a3d1c03a30cd2c
  private:
    test.csv: 028b4798af4eeafc69ab98b22dc2c70a
  assets:
    description.md: 7b57af084dd30eb953dc8aacdf48372b2c190f5118fb2217a2390b82c98092b7
    description_obfuscated.md: 481490b6b321f95b1e1f67aa0b64890f9e0a0a6183915418dad7f01fd4a1a584
    kernels.txt: ba33127a2d62dbe1388716e52c68b2f183157688aa091d8ae5765de4596c4324
    leaderboard.csv: d5f3dc57f971ea476f1e43ea68ec5f184f0ecb41f56528335d0a1add5eeb19a9
