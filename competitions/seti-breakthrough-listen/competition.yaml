name: SETI Breakthrough Listen - E.T. Signal Search
summary: >-
  Find artificial signals inserted into radio-telescope spectrograms. Submit `id` and `target`, a probability
  from 0 to 1. The metric is the area under the ROC curve.
category: Signal Processing
complexity: medium
size_gb: 156.02
splits: [medium, split75]
metric: auc-roc
is_lower_better: false
leaderboard:
  teams: 769
  thresholds: {gold: 0.79806, silver: 0.78095, bronze: 0.77439, median: 0.75889}

preparation:
  read: {path: train_labels.csv, types: {id: str}}
  split: {test_size: 0.1, seed: 0}
  disjoint: [id]
  tables:
    public/train_labels.csv: train
    private/test.csv: test
    public/sample_submission.csv: {columns: [id, target], set: {target: 0.5}}
  media:
    - from: train/{id[0]}/{id}.npy
      train: public/train/{id[0]}/
      test: public/test/{id[0]}/
  files: {old_leaky_data: public/}

grading:
  id: id
  targets: target
  range: [0, 1]
  metric: auc

defects:
  - kind: other
    text: Scores outside 0 to 1 are rejected, although only their order matters.
    fix: Any finite number is accepted.

corrected:
  grading: {range: null}

checksums:
  zip: 0004b231e3a9dcff5bf82b59a52b9160
  public:
    sample_submission.csv: 6bec1773dc78bbe72a70a539e86a8bac
    train_labels.csv: c2dc9aa0bb1a60ba40215f979d81df6c
  private:
    test.csv: bde6668df6af0c858a8eea028a140bfb
  assets:
    description.md: d0bb4e333607b9cc034d7a2fdef347517b914294d0f35c969c692766d29761d0
    description_obfuscated.md: 34c9f09c17b1c7a33848901d64de8126cf6253b5e7a0ae84c57e34a5bbe761fc
    kernels.txt: 267271813b580a1bf28e6e8a7b5f0fb08bd402024f2540e5f82c89674b062bd4
    leaderboard.csv: e29f79353f26bf38fde1d36ba0128744436852f41ea79e11e55d3341de39637d
