name: VinBigData Chest X-ray Abnormalities Detection
summary: >-
  Box and classify 14 kinds of abnormality in chest X-rays. Submit `image_id` and `PredictionString`, which
  repeats `class confidence x_min y_min x_max y_max` with single spaces, or `14 1 0 0 1 1` for none. The
  metric is mean average precision at an IoU of 0.4.
category: Object Detection
complexity: high
size_gb: 205.96
splits: [high, split75]
metric: mAP-at-IoU>0.4
is_lower_better: false
leaderboard:
  teams: 1275
  thresholds: {gold: 0.289, silver: 0.257, bronze: 0.243, median: 0.223}
answers: private/answers.csv
perfect_submission: private/gold_submission.csv

preparation:
  read: train.csv
  split: {test_size: 0.1, seed: 0, by: image_id, order: raw}
  real_rows: {train_images: 13500, test_images: 1500}
  tables:
    public/train.csv: train
    private/answers.csv: boxes
    private/gold_submission.csv: gold
    public/sample_submission.csv: {rows: test_images, set: {PredictionString: 14 1 0 0 1 1}}
  media:
    - {from: "train/{image_id}.dicom", train: public/train/, test: public/test/}

grading:
  id: image_id
  targets: PredictionString
  truth: {PredictionString: class_id}
  context: [x_min, y_min, x_max, y_max]
  align: same_ids_unpaired
  metric: coco_precision
  options: {far_corner: size, first_number: 0}

defects:
  - kind: exploit
    text: A wrong box that is inside out costs nothing.
    fix: Such a box is invalid.
  - kind: wrong_score
    text: >-
      The answers keep one box for each image and class, so finding a second lesion of a class counts as a
      mistake.
    fix: They keep every box that overlaps no earlier kept box of its image and class.
  - kind: wrong_score
    text: A box's far corner is taken for its width and height, so boxes that do not touch can match.
    fix: Corners are read as corners.
  - kind: exploit
    text: A box of `nan` coordinates matches any true box of its class.
    fix: A number that is not finite is invalid.
  - kind: wrong_score
    text: The first true box can never be hit, so the perfect submission scores below 1.
    fix: Every box can be hit, once.
  - kind: wrong_score
    text: >-
      The grader uses COCO's 101 recall levels and its cap on detections, while the leaderboard used PASCAL
      VOC's measure.
    fix: The score is PASCAL VOC 2010's mean average precision, at an IoU above 0.4.
  - kind: other
    text: A stray space or an empty cell voids the submission.
    fix: Cells are split at any white space, and an empty one has no boxes.
  - kind: other
    text: An image may have several rows.
    fix: Such a submission is invalid.

corrected:
  grading: {metric: voc_precision, options: null}
  originals: [train.csv]
  new_answers: true
  preparation:
    tables:
      private/answers.csv: boxes
      private/gold_submission.csv: gold

checksums:
  zip: 8e2b05ace7e4c8d0bbe702454a099d53
  public:
    sample_submission.csv: b72a880d1f2d14c9398498e06bc0cc10
    train.csv: f87c05d09de910f075b198dbbe831874
  private:
    answers.csv: 7f52e6634e15cf925fd73049d4f7cd91
    gold_submission.csv: c3dc4669e63958e16c6b76e0caa7cbf1
  assets:
    description.md: 7b93e9621f502081f71c363cf1d7531a4d42964e024c93ddf60b4b863e6f96ab
    description_obfuscated.md: a25a6acfb162ca6d9a3d230cfe2e37ce9077e9a514bb73766de311eced310857
    kernels.txt: fb78b338dabd490bc50f722acdce70b5c9acc990f244aee8862678c7c10f8580
    leaderboard.csv: a96ba07d49421a0a2e2d712cf0977325fc98aa8d90aedcf3e3b72e0c49e7e403
