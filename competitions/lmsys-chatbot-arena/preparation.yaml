preparation:
  read: train.csv
  split: {test_size: 0.1, seed: 0}
  disjoint: [id]
  classes: [winner_model_a, winner_model_b, winner_tie]
  tables:
    public/train.csv: train
    private/answers.csv: test
    public/test.csv: {drop: [model_a, model_b, winner_model_a, winner_model_b, winner_tie]}
    public/sample_submission.csv: {columns: [id], uniform: true}
