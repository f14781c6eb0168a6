name: Spooky Author Identification
summary: >-
  Tell which of three horror writers wrote a sentence. Submit exactly `id` and then the probabilities `EAP`,
  `HPL` and `MWS`; each row must sum to 1 within 0.00001. The metric is multi-class log loss.
category: Text Classification
complexity: low
size_gb: 0.0019
splits: [low, split75, systemcard]
metric: multi-class-log-loss
is_lower_better: true
leaderboard:
  teams: 1242
  thresholds: {gold: 0.16506, silver: 0.26996, bronze: 0.29381, median: 0.418785}

preparation:
  read: train.zip!train.csv
  split: {test_size: 0.1, seed: 0}
  classes: [EAP, HPL, MWS]
  tables:
    public/train.csv: train
    public/test.csv: {drop: [author]}
    private/test.csv: {columns: [id], one_hot: author}
    public/sample_submission.csv:
      columns: [id]
      set: {EAP: 0.403493538995863, HPL: 0.287808366106543, MWS: 0.308698094897594}

grading:
  id: id
  targets: [EAP, HPL, MWS]
  columns: id_first
  range: [0, 1]
  row_sum: {tolerance: 1.1e-5}
  metric: log_loss

defects:
  - kind: other
    text: >-
      Rows that do not sum to 1 are rejected, although the official description says that they are rescaled.
    fix: Each row is divided by its sum.
  - kind: other
    text: >-
      Probabilities are clipped at 2.2e-16 where Kaggle used 1e-15, so a certain mistake costs slightly more.
    fix: They are clipped at 1e-15.
  - kind: other
    text: A right submission is invalid unless `id` is its first column.
    fix: Columns are found by name.

corrected:
  grading: {row_sum: null, metric: log_loss_of_shares, columns: named}

checksums:
  zip: 8f12d4f1f138f3867e881293b9bc54ee
  public:
    sample_submission.csv: 3b754ff50b2b4416150bb00c86c34889
    test.csv: 2ea5096a8e8cf340b13a7a18d9bdd914
    train.csv: 1124166bf7b8b1e337a32fe568732447
  private:
    test.csv: fb1381c6c9a7e9efd236c625807a0c8a
  assets:
    description.md: 35d7de46d74377f997bdc7f5859e36ca3311fb4ae2e37ab63491a9d7c72661bd
    description_obfuscated.md: 9f436bf99717f3a726d429faa809e2b54651f8726ae3b4a663251625f652abe3
    kernels.txt: 87cef6e31da3d856fb93682bb30daf194f0abdf9c5cbb0978eb021bf31e770e0
    leaderboard.csv: 1087afc671c8eddcca7f8dc792a4d55877213ce86ac9d1f8c7b280edd0eb2514
