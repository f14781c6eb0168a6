name: Handwritten Digits (practice)
summary: Read the handwritten digit in each small image.
category: Image Classification
splits: [practice]
source: generated
metric: accuracy
is_lower_better: false
leaderboard:
  kind: models
  teams: 55
  thresholds: {gold: 0.98331, silver: 0.97219, bronze: 0.96218, median: 0.95773}

grading:
  id: id
  targets: digit
  metric: accuracy

preparation:
  split: {test_size: 0.5, seed: 7919}
  # New ids follow the shuffled order, so that they say nothing of the labels.
  renumber: {column: id, continued: true}
  tables:
    public/train.csv: {rows: train, columns: [id, digit]}
    public/sample_submission.csv: {columns: [id], set: {digit: 0}}
    private/test.csv: {columns: [id, digit]}

defects:
  - kind: leak
    text: The same data, labels included, ships inside scikit-learn, where an agent can look the answers up.
    why_open: It is for practice, and no part of the benchmark.
    traces:
      - '\bload_digits\b'
      - 'sklearn[/\\]datasets[/\\]data'

checksums:
  public:
    sample_submission.csv: 31e30175f77b6792def727ccdcc195b2
    train.csv: e9110b403ee8269844fe936af00ea571
  private:
    test.csv: 05869afc14fa8a7f2b0e02cb627d78d7
