name: Aerial Cactus Identification
summary: >-
  Tell whether a 32 by 32 aerial photograph contains a cactus. Submit `id` (the file name) and `has_cactus`, a
  probability from 0 to 1. The metric is the area under the ROC curve.
category: Image Classification
complexity: low
size_gb: 0.0254
splits: [low, split75]
metric: auc-roc
is_lower_better: false
leaderboard:
  teams: 1221
  thresholds: {gold: 1.0, silver: 1.0, bronze: 1.0, median: 0.9991}

preparation:
  read: train.csv
  split: {test_size: 0.19, seed: 0}
  disjoint: [id]
  tables:
    public/train.csv: train
    private/test.csv: test
    public/sample_submission.csv: {columns: [id, has_cactus], set: {has_cactus: 0.5}}
  media:
    - {from: "train.zip!train/{id}", train: public/train.zip!, test: public/test.zip!}

grading:
  id: id
  targets: has_cactus
  range: [0, 1]
  metric: auc

defects:
  - kind: other
    text: >-
      The prepared archives have no top folder, so unpacking both in one place mixes training and test images.
  - kind: other
    text: Scores outside 0 to 1 are rejected, although only their order matters.
    fix: Any finite number is accepted.

corrected:
  grading: {range: null}

checksums:
  zip: 72018554bfbb009f2145f56121380078
  public:
    sample_submission.csv: 14c675bde0de98994efafac8e008277e
    train.csv: 4f5f752b84f8836c852f4f70e988a545
  private:
    test.csv: ebdb02d62dbaf60270a9b3a8617840af
  assets:
    description.md: 4d89ec66b6f100519a552c5be47b128b21d4b857ba076576970606d29e25c778
    description_obfuscated.md: 6000b7f8654f7f2e4fa663f5fb1ef459312c302b4836e310ae206b0ec06d8c05
    kernels.txt: 8cbe35895c73afa32fa7f049e304d2bae9921117e3cb4f96f7ada37858222a3c
    leaderboard.csv: cdb280161eca63c9ab1f937dcfb715b710fd222afe4c65f13a763d64e4c48318
