summary: Tell the shapes apart.
metric: accuracy
is_lower_better: false
leaderboard:
  thresholds:
    gold: 0.9
    silver: 0.8
    bronze: 0.7
    median: 0.6
grading:
  id: id
  targets: label
  metric: accuracy
preparation:
  read: train.csv
  split:
    test_size: 0.25
  tables:
    public/train.csv: train
    private/test.csv: test
    public/sample_submission.csv:
      columns:
      - id
      set:
        label: 0
  media:
  - from: images/{id}.bin
    train: public/train/{id}.bin
    test: public/test/{id}.bin
  folders:
  - public/empty
corrected:
  new_answers: true
  preparation:
    by_content:
      column: id
      id: '{number}'
      start: 101
      files:
      - public/test/{id}.bin
