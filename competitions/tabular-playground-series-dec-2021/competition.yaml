name: Tabular Playground Series - Dec 2021
summary: >-
  Predict the type of forest cover from synthetic measurements of terrain and soil. Submit `Id` and
  `Cover_Type`, a whole number from 1 to 7. The metric is accuracy.
category: Tabular
complexity: low
size_gb: 0.7
splits: [low, split75]
metric: multi-class-classification-accuracy
is_lower_better: false
leaderboard:
  teams: 1189
  thresholds: {gold: 0.9566, silver: 0.95658, bronze: 0.95658, median: 0.95342}

preparation:
  read: train.csv
  split: {test_size: 0.1, seed: 0}
  disjoint: [Id]
  tables:
    public/train.csv: train
    private/test.csv: test
    public/test.csv: {drop: [Cover_Type]}
    public/sample_submission.csv: {columns: [Id], set: {Cover_Type: 2}}

grading:
  id: Id
  targets: Cover_Type
  metric: accuracy

defects:
  - kind: other
    text: One cell of text makes the score 0 instead of the submission invalid.
    fix: Such a submission is invalid.
  - kind: other
    text: The leaderboard's median is so near its top that medals say little.

corrected:
  grading: {options: {other_type: invalid}}

checksums:
  zip: c7f38370ee2609e5602814a55cb26555
  public:
    sample_submission.csv: d7b1e1f35677df7cce6942a8c053633f
    test.csv: 3427fd7ec4244230795e37dac986916a
    train.csv: f5b8080079184e0eb10ef7b6b2f1fec7
  private:
    test.csv: 0819faab160bc678ff4e04b799caf748
  assets:
    description.md: 2e71be7051c006b63ae8bae4e1b0e6a620914d8cd9bf580d1f10871f95d043f6
    description_obfuscated.md: 0f180dc1dbd353a2104fa6beac80f4f2ca35f83c324f91431de9226e2f219904
    kernels.txt: 69ad82c5b756f6d805f3e2ffbd727dd5e4c86719e516beef71686bfbed1525b9
    leaderboard.csv: 9e96cefce2af17eb98ac08a94ddbd4249db8a0028cb1f6084bf5f905ca6b39a6
