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
