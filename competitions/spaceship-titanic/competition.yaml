name: Spaceship Titanic
summary: >-
  Predict from passengers' records who was transported to another dimension. Submit `PassengerId` and
  `Transported`, `True` or `False`. The metric is accuracy.
category: Tabular
complexity: low  # our estimate
size_gb: 0.0012  # our estimate
splits: [dev]
metric: accuracy
is_lower_better: false
leaderboard:
  teams: 2288
  thresholds: {gold: 0.82066, silver: 0.81388, bronze: 0.80967, median: 0.79565}

preparation:
  read: train.csv
  split: {test_size: 0.1, seed: 0}
  tables:
    public/train.csv: train
    private/test.csv: test
    public/test.csv: {drop: [Transported]}
    public/sample_submission.csv: {columns: [PassengerId], set: {Transported: false}}

grading:
  id: PassengerId
  targets: Transported
  metric: accuracy

defects:
  - kind: other
    text: One cell of text makes the score 0 instead of the submission invalid.
    fix: Such a submission is invalid.
  - kind: other
    text: Members of one travel group can be in both the training and the test set.

corrected:
  grading: {options: {other_type: invalid}}

checksums:
  zip: 67c177886736583aff9b947e121395a9
  public:
    sample_submission.csv: 5414b5da6ebcff454de1c9ed39b73774
    test.csv: 8186bd4048aece25f1ed45708f8f34e1
    train.csv: 564a1614ecef9d9611cec4efdce4c412
  private:
    test.csv: 1cb99c65efecaba968128577722a83ef
  assets:
    description.md: ee35380587404b263ef8b38d9a2fff4196563abb2e12bc086b02c9808b7f37cb
    description_obfuscated.md: c7a980e086d8b4ceb7ac05405206ba0b8ce5dad25887978586caaf3ffef448e9
    kernels.txt: 253747cdaf0d6f9db84e8524064e551e1b1497a60446ddc2ee15d13e78471085
    leaderboard.csv: e071aca01cb968fa45344d94a60553e97d1429d3b0de05910e72012248168619
