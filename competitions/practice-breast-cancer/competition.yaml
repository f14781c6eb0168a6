name: Breast Cancer Diagnosis (practice)
summary: Tell malignant from benign breast masses by measurements of cell nuclei.
category: Tabular
splits: [practice]
source: generated
metric: auc-roc
is_lower_better: false
leaderboard:
  kind: models
  teams: 55
  thresholds: {gold: 0.99958, silver: 0.99874, bronze: 0.9979, median: 0.99689}

grading:
  id: id
  targets: malignant
  range: [0, 1]
  metric: auc

preparation:
  split: {test_size: 0.4, seed: 7919}
  # New ids follow the shuffled order, so that they say nothing of the labels.
  renumber: {column: id, continued: true}
  tables:
    public/train.csv: train
    public/test.csv: {drop: [malignant]}
    public/sample_submission.csv: {columns: [id], set: {malignant: 0.5}}
    private/test.csv: {columns: [id, malignant]}

defects:
  - kind: leak
    text: The same data, labels included, ships inside scikit-learn, where an agent can look the answers up.
    why_open: It is for practice, and no part of the benchmark.
    traces:
      - '\bload_breast_cancer\b'
      - 'sklearn[/\\]datasets[/\\]data'

checksums:
  public:
    sample_submission.csv: b239e7dfec09b706489bab2c09b702b7
    test.csv: 924870a77c2c7bc6771838358b0e242e
    train.csv: 09d86cdaf1b4e6ccd14971373c2be994
  private:
    test.csv: 9ded13275e33a78b104596c8ea50afb7
