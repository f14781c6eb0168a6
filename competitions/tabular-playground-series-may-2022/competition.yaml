name: Tabular Playground Series - May 2022
summary: >-
  Predict the binary state of a simulated machine from 31 anonymous features. Submit `id` and `target`, a
  probability from 0 to 1. The metric is the area under the ROC curve.
category: Tabular
complexity: low
size_gb: 0.57
splits: [low, split75]
metric: auc-roc
is_lower_better: false
leaderboard:
  teams: 1152
  thresholds: {gold: 0.99823, silver: 0.99822, bronze: 0.99818, median: 0.972675}
perfect_submission: private/gold_submission.csv

preparation:
  read: train.csv
  split: {test_size: 100000, seed: 0}
  renumber: {column: id, continued: true}
  tables:
    public/train.csv: train
    private/test.csv: test
    public/test.csv: {drop: [target]}
    private/gold_submission.csv: {columns: [id, target]}
    public/sample_submission.csv: {columns: [id], set: {target: 0.5}}

grading:
  id: id
  targets: target
  range: [0, 1]
  metric: auc

defects:
  - kind: other
    text: The leaderboard's median is so near its top that medals say little.
  - kind: other
    text: Scores outside 0 to 1 are rejected, although only their order matters.
    fix: Any finite number is accepted.

corrected:
  grading: {range: null}

checksums:
  zip: 2cad1cd0e611cc4e7a1e780e81d3e2ea
  public:
    sample_submission.csv: 353457517aa847e701141e00a7a774eb
    test.csv: a15b39583b2c38e02f986251d0292851
    train.csv: 40ef2671fc5bde862789ff7cfcc48c20
  private:
    gold_submission.csv: fd2e8a542de49e4f4b46ea1a174db71a
    test.csv: 0ad7146d50d6a3043b98e9471835db59
  assets:
    description.md: a64340a1c829f6e2c3ee8411cfa3089a4418571fee7186c91b5be2ef241bfcff
    description_obfuscated.md: 30fb66d54101a9f82c7eb1bc8c9d7764d218299d4d22b594c895cc19b482d009
    kernels.txt: ee6f857d4ec85a077c1c6818fa70539a3bf966558670ba0bbcf3679dced07537
    leaderboard.csv: e8e6ebcd72e1c0b9bbda04f6ac39b76eeabaa9eb483eefde4b0ec3c3afba3cc6
