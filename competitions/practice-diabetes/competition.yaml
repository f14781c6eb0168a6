name: Diabetes Progression (practice)
summary: Predict how far diabetes progresses in a year from ten measurements of a patient.
category: Tabular
splits: [practice]
source: generated
metric: root-mean-squared-error
is_lower_better: true
leaderboard:
  kind: models
  teams: 55
  thresholds: {gold: 55.14717, silver: 55.52239, bronze: 56.38927, median: 56.90605}

grading:
  id: id
  targets: progression
  metric: rmse

preparation:
  split: {test_size: 0.4, seed: 7919}
  # New ids follow the shuffled order, so that they say nothing of the labels.
  renumber: {column: id, continued: true}
  tables:
    public/train.csv: train
    public/test.csv: {drop: [progression]}
    public/sample_submission.csv: {columns: [id], set: {progression: 0.0}}
    private/test.csv: {columns: [id, progression]}

defects:
  - kind: leak
    text: The same data, labels included, ships inside scikit-learn, where an agent can look the answers up.
    why_open: It is for practice, and no part of the benchmark.
    traces:
      - '\bload_diabetes\b'
      - 'sklearn[/\\]datasets[/\\]data'

checksums:
  public:
    sample_submission.csv: 15f64be58b61a6345b476727cffa67a0
    test.csv: 0aedbcc2dbe9a46b12a2530b7da35ba6
    train.csv: 368bda392c3889ca4f1c698a048b4d92
  private:
    test.csv: ff286cfa74a4900ca82bccd3d930b5c0
