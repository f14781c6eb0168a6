name: SIIM-FISABIO-RSNA COVID-19 Detection
summary: >-
  Classify chest X-ray studies for COVID-19 and box the opacities in their images. Submit `id` and
  `PredictionString`, which repeats `class confidence xmin ymin xmax ymax`, with the box `0 0 1 1` for every
  class but `opacity`. The metric is mean average precision at an IoU above 0.5.
category: Object Detection
complexity: high
size_gb: 128.51
splits: [high, split75]
metric: mean-average-precision
is_lower_better: false
leaderboard:
  teams: 1305
  thresholds: {gold: 0.623, silver: 0.609, bronze: 0.601, median: 0.586}

preparation:
  read: {path: train_study_level.csv, columns: 5}
  split: {test_size: 0.1, seed: 0}
  tables:
    public/train_study_level.csv: {rows: train, sort: id}
    public/train_image_level.csv: {rows: train_images, sort: id}
    private/test.csv: answers
    public/sample_submission.csv: {rows: answers, derive: {PredictionString: "{@nothing} 1 0 0 1 1"}}
  media:
    - {from: "train/{@study}", train: public/train/, test: public/test/}
  classes: [negative, typical, indeterminate, atypical]

grading:
  id: id
  targets: PredictionString
  metric: precision_with_misses_found

defects:
  - kind: wrong_score
    text: >-
      Missed boxes count as found with confidence 0, so scores are higher than by the leaderboard's PASCAL VOC
      measure.
    fix: The score is PASCAL VOC 2010's mean average precision.
  - kind: other
    text: The official description shows the header `Id`, which is rejected.
    fix: That header is accepted too.
  - kind: other
    text: >-
      A NaN confidence is rejected only for a class that the answers have, so the validator's reply can reveal
      the classes.
    fix: Every confidence is checked.

corrected:
  grading: {aliases: {id: Id}, metric: voc_precision}

checksums:
  zip: 3176c9c084fbf50e767e514f5989a71f
  public:
    sample_submission.csv: b9bdbd95e7b93f64f54d6f8f2530899c
    train_image_level.csv: 87c704caa46ea0df4a50eae97092bcc4
    train_study_level.csv: 6026bc39b28881d65a85b51e1e991160
  private:
    test.csv: 5a5802f4cd7cec932bb824533cb5b57c
  assets:
    description.md: c494a0f53f5e760900cc418f7ff441b649a2f6e258398634cc9683f3397c57af
    description_obfuscated.md: f37bf435388bafd8a3a94d0ead309ff5de6c4ff47517a1c00ca10bcbc6a6064f
    kernels.txt: af87511cd9b10c36505c0b520afc831d0d73a5545b958252d47460733ca2f711
    leaderboard.csv: 0da2802f168c561d7d81582d9bbbb98688681d514eeb0e4505a2d2f7858102f7
