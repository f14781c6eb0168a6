name: 1st and Future - Player Contact Detection
summary: >-
  Detect contact between American-football players, or with the ground, from video and tracking data. Submit
  `contact_id` and `contact`, 0 or 1. The metric is the Matthews correlation coefficient.
category: Video Classification
complexity: high
size_gb: 5.01
splits: [high, split75, systemcard]
metric: matthews-correlation-coefficient
is_lower_better: false
leaderboard:
  teams: 940
  thresholds: {gold: 0.78167, silver: 0.72203, bronze: 0.69652, median: 0.69139}

preparation:
  read: {path: train_labels.csv, floats: legacy}
  split: {test_size: 0.1, seed: 0, by: game_play, order: raw}
  disjoint: [contact_id]
  tables:
    public/train_labels.csv: train
    private/test.csv: test
    public/sample_submission.csv: {columns: [contact_id, contact], set: {contact: 0}}
    public/train_baseline_helmets.csv:
      {from: &helmets {path: train_baseline_helmets.csv, floats: legacy}, rows: train, match: game_play}
    public/test_baseline_helmets.csv: {from: *helmets, rows: test, match: game_play}
    public/train_player_tracking.csv:
      {from: &tracking {path: train_player_tracking.csv, floats: legacy}, rows: train, match: game_play}
    public/test_player_tracking.csv: {from: *tracking, rows: test, match: game_play}
    public/train_video_metadata.csv:
      {from: &videos {path: train_video_metadata.csv, floats: legacy}, rows: train, match: game_play}
    public/test_video_metadata.csv: {from: *videos, rows: test, match: game_play}
  media:
    - {from: "train/{game_play}_All29.mp4", train: public/train/, test: public/test/}
    - {from: "train/{game_play}_Endzone.mp4", train: public/train/, test: public/test/}
    - {from: "train/{game_play}_Sideline.mp4", train: public/train/, test: public/test/}

grading:
  id: contact_id
  targets: contact
  metric: matthews

defects:
  - kind: other
    text: Plays of one game can be in both the training and the test set.
  - kind: other
    text: Whole numbers other than 0 and 1 are accepted.
    why_open: They count as wrong.

checksums:
  zip: 9fc02688ee4e93ab144338a90f8d07a8
  public:
    sample_submission.csv: e4fe9463edad278506f9911fd86b17f3
    test_baseline_helmets.csv: 2981cca0abdb9305780edfea905a7ff4
    test_player_tracking.csv: dfa825f54143e63aa4b7ccba897e4d3f
    test_video_metadata.csv: 6978a882a8cf8ec2141e5df6959c2617
    train_baseline_helmets.csv: 063ba03e0ca7acf3c17bd74d704983f0
    train_labels.csv: 8721fe87ec4fb244ecf217522045ab8c
    train_player_tracking.csv: 5f8604c4c541db8d1f0247de34e99cd2
    train_video_metadata.csv: 5ba91169bc8df45c0334db954c86cbc3
  private:
    test.csv: fa42cdab2f042c5bd0665d7739a715fb
  assets:
    description.md: 9b781fc511e726067e9f141505a947a7afe0588af2157e6f1ed10ed624f2a11d
    description_obfuscated.md: 16e8e85721de6dc6f2425aebe5a977a6f13493c77c9438985516666119579b39
    kernels.txt: 0a377e1b58bb103492ff7817c3b4cb8b8695d9f6fad53de9eef3ad7c8afc568c
    leaderboard.csv: cbe3c5142e238064f4fd2f4236a23cc05588e37b8c20102eca047770ec74da32
