name: Google Brain - Ventilator Pressure Prediction
summary: >-
  Predict the airway pressure during simulated breaths from a ventilator's valve settings. Submit `id` and
  `pressure`. The metric is the mean absolute error over the rows where `u_out` is 0.
category: Forecasting
complexity: medium
size_gb: 0.7
splits: [medium, split75, systemcard]
metric: dice-hausdorff-combo
is_lower_better: true
leaderboard:
  teams: 2605
  thresholds: {gold: 0.1119, silver: 0.1338, bronze: 0.1364, median: 0.1638}

preparation:
  read:
    path: train.csv
    columns: 8
    types:
      id: int64
      breath_id: int64
      R: int64
      C: int64
      time_step: float64
      u_in: float64
      u_out: int64
      pressure: float64
  split: {test_size: 0.1, seed: 0, by: breath_id, groups: sorted}
  renumber: {column: id, start: 1}
  csv: {float_format: "%.10g"}
  tables:
    public/train.csv: train
    private/test.csv: test
    public/test.csv: {drop: [pressure]}
    public/sample_submission.csv: {columns: [id], set: {pressure: 0}}

grading:
  id: id
  targets: pressure
  scored_rows: {u_out: 0}
  metric: mae

defects:
  - kind: other
    text: The official name of the metric, `dice-hausdorff-combo`, is wrong.

checksums:
  zip: dd04f45fe8aaa3608c7cfb17adeaa98a
  public:
    sample_submission.csv: 6ab5162be2a03922cfc6068befc31c22
    test.csv: 39c126e1ac7b2e6641ec54f698b1ebdf
    train.csv: 4b0aaa1c637a452d5d1109aa585bca9f
  private:
    test.csv: ef4ebee21345154a7cdfbec0606db01a
  assets:
    description.md: 1ab40a54a4acabbfedcad897b9a8d0e349c309dec78a578e5a48b3ed5687dbf0
    description_obfuscated.md: 67869031432849de050dbf562d6052c5d28d76009fa461d356e1e61b9a401167
    kernels.txt: bc6a51dc755abc903402e0595b3ab91773ca62da1d8b861fbc56b5ff1e7b2395
    leaderboard.csv: aa45b4c1c8eb82d0f8b0bd58e2ccea7d7981623fcf171a5158782ee4d3cc3e4a
