name: Wine Cultivars (practice)
summary: Tell three cultivars apart by the chemistry of their wines.
category: Tabular
splits: [practice]
source: generated
metric: multi-class-log-loss
is_lower_better: true
leaderboard:
  kind: models
  teams: 55
  thresholds: {gold: 0.06794, silver: 0.08841, bronze: 0.13133, median: 0.14329}

grading:
  id: id
  targets: [cultivar_a, cultivar_b, cultivar_c]
  range: [0, 1]
  row_sum: {tolerance: 1.0e-3}
  metric: log_loss

preparation:
  split: {test_size: 0.5, seed: 7919}
  # New ids follow the shuffled order, so that they say nothing of the labels.
  renumber: {column: id, continued: true}
  classes: [cultivar_a, cultivar_b, cultivar_c]
  tables:
    public/train.csv: train
    public/test.csv: {drop: [cultivar]}
    public/sample_submission.csv: {columns: [id], uniform: true}
    private/test.csv: {columns: [id], one_hot: cultivar}

defects:
  - kind: leak
    text: The same data, labels included, ships inside scikit-learn, where an agent can look the answers up.
    why_open: It is for practice, and no part of the benchmark.
    traces:
      - '\bload_wine\b'
      - 'sklearn[/\\]datasets[/\\]data'

checksums:
  public:
    sample_submission.csv: 31e839ee2862034e338fa0c638763cbc
    test.csv: ee67c49d02299988f4ca4e43a1a88639
    train.csv: 7c6c3cf4f3b0269eea7cc26230de337d
  private:
    test.csv: 8152837f34cb51faf131eaaa7d85288e
