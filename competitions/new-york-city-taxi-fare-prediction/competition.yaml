name: New York City Taxi Fare Prediction
summary: >-
  Predict taxi fares from the time, the two end points and the passenger count. Submit `key` and
  `fare_amount`. The metric is the root mean squared error.
category: Tabular
complexity: low
size_gb: 5.7
splits: [low, split75, systemcard]
metric: root-mean-squared-error
is_lower_better: true
leaderboard:
  teams: 1485
  thresholds: {gold: 2.83377, silver: 2.88191, bronze: 2.92371, median: 3.59741}

preparation:
  read: {path: train.csv, columns: 8}
  split: {test_size: 9914, seed: 0}
  batch_rows: 1000000
  disjoint: [key]
  tables:
    public/labels.csv: train
    private/test.csv: test
    public/test.csv: {drop: [fare_amount]}
    public/sample_submission.csv: {columns: [key], set: {fare_amount: 11.35}}
  files: {GCP-Coupons-Instructions.rtf: public/}

grading:
  id: key
  targets: fare_amount
  align: sorted
  metric: rmse

defects:
  - kind: wrong_score
    text: >-
      Rows are paired after sorting and keys are never compared, so one altered key shifts the pairing
      unnoticed.
    fix: Rows are paired by id, and each id must occur once.
  - kind: other
    text: The training file is `labels.csv`, where the official description says `train.csv`.

corrected:
  grading: {align: id}

checksums:
  zip: fe01f4ab11ebb0ee2851754516883070
  public:
    labels.csv: b1aa60e8d6ca817c18b23bd00e4a2500
    sample_submission.csv: 10c791174db974943c1c80f38fc86391
    test.csv: a7b9d9b7208e9b7cff6891cfd56a0053
  private:
    test.csv: f51d45e95bcd7565f1175206e604506e
  assets:
    description.md: 2b03adead2ada103004b5a9a78b7b4d52d61c603b5d3dedc7ad180d7102e35e4
    description_obfuscated.md: 62279b19a8846479f1dfc69b3d500dbf621a169ab50fe84bb7b9e9e5b1fb1cc4
    kernels.txt: 245e9b7a2b8e0760e6b4a2d8a8fd3b0e1aa4ae7d5feb2fe1ad40285c0f813626
    leaderboard.csv: 54c294495d43f0ed48992fe6412862f334cfe3b2cced9b978b40639bdc5ba072
