name: INGV - Volcanic Eruption Prediction
summary: >-
  Predict the time until a volcano erupts from ten minutes of seismic readings. Submit `segment_id` and
  `time_to_eruption`. The metric is the mean absolute error, rounded to a whole number.
category: Signal Processing
complexity: high
size_gb: 31.25
splits: [high, split75]
metric: mean-absolute-error
is_lower_better: true
leaderboard:
  teams: 621
  thresholds: {gold: 3971366.0, silver: 4808057.0, bronze: 4999330.0, median: 6300677.0}

preparation:
  read: {path: train.csv, columns: [segment_id, time_to_eruption]}
  split: {test_size: 0.1, seed: 0}
  disjoint: [segment_id]
  tables:
    public/train.csv: train
    private/test.csv: test
    public/sample_submission.csv: {set: {time_to_eruption: 0}}
  media:
    - {from: "train/{segment_id}.csv", train: public/train/, test: public/test/}

grading:
  id: segment_id
  targets: time_to_eruption
  align: join
  metric: mae
  options: {decimals: 0}

defects:
  - kind: exploit
    text: An id may be repeated and counts each time, so repeating the surest rows improves the score.
    fix: Rows are paired by id, and each id must occur once.

corrected:
  grading: {align: id}

checksums:
  zip: eb45476258edbdbf2b57a30e77484904
  public:
    sample_submission.csv: 99631b72e1d2019b0b498f0dd6eec1cb
    train.csv: b7c10ca530487fb7e3d1f1669a6e5059
  private:
    test.csv: 1034df7a3f38ccd7bf9e5d6357db86f3
  assets:
    description.md: 330e66952cc1249e83e65de93a9fc1815d0036e04d4ac133254b04d4b4df666e
    description_obfuscated.md: 9ebd861fd47e857cfe9a32f241530dd727718a0a37b2f6872a149097379304a4
    kernels.txt: f32107686ef24f504c11dbe6932ae0bd053aa60fe4612b341f8d5dde21008875
    leaderboard.csv: fc3dc17d344fc5d4a394f937b85a43ce2fe93a54e284755cb751e5910c44e112
