name: LMSYS - Chatbot Arena Human Preference Predictions
summary: >-
  Predict which of two chatbots' replies a user preferred. Submit `id`, `winner_model_a`, `winner_model_b` and
  `winner_tie`, probabilities whose sum is 1 to six decimals. The metric is multi-class log loss.
category: Text Classification
complexity: medium
size_gb: 0.18
splits: [medium, split75]
metric: multi-class-log-loss
is_lower_better: true
leaderboard:
  teams: 1688
  thresholds: {gold: 0.98392, silver: 0.99277, bronze: 1.00283, median: 1.05212}
answers: private/answers.csv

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

grading:
  id: id
  targets: [winner_model_a, winner_model_b, winner_tie]
  range: [0, 1]
  row_sum: {decimals: 6}
  metric: log_loss

defects:
  - kind: other
    text: The check on row sums is so tight that it can reject probabilities rounded to six decimals.
    fix: Each row is divided by its sum.

corrected:
  grading: {row_sum: null, metric: log_loss_of_shares}

checksums:
  zip: 73e311b0e622c3f82fb22c7ee24ae91e
  public:
    sample_submission.csv: e67f89b25eb382df62d821e72bed8d4b
    test.csv: fa5d6d46adf7cfa5d7f7dc3ef3e358c8
    train.csv: e11dec14f6fc839a97fb21abcaebdaa4
  private:
    answers.csv: 43ef7dc300c731231796afc046cf4230
  assets:
    description.md: 3d1a047d22934574db118a9da6aa6d6f25d90331f12a99e920a15a497df685f9
    description_obfuscated.md: bdccbded81e6c11903be1268c981995cd96163717264bc23356bafe2804ed2ab
    kernels.txt: 71875f667434022cfb50f619d365e1736a9b0d2c0135cf17c969aa58acda04f8
    leaderboard.csv: 245a02f29c7e02623abeefcd600484973cfe610630f76f5a479ac35ff1d371e6
