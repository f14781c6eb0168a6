name: TensorFlow 2.0 Question Answering
summary: >-
  Pick long and short answers to questions from Wikipedia articles. Submit `example_id`, ending in `_long` or
  `_short`, and `PredictionString`, which is `start:end` in tokens, `YES`, `NO` or empty. The metric is the
  share of rows that are right.
category: Text (Other)
complexity: medium
size_gb: 17.47
splits: [medium, split75, systemcard]
metric: micro-f1-score
is_lower_better: false
leaderboard:
  teams: 1234
  thresholds: {gold: 0.68578, silver: 0.62872, bronze: 0.61913, median: 0.59639}
answers: private/test.jsonl
perfect_submission: private/gold_submission.csv

preparation:
  split: {test_size: 0.1, seed: 0}
  tables:
    private/gold_submission.csv: test
    public/sample_submission.csv: {set: {PredictionString: ""}}
  settings: {block_lines: 1000}

grading:
  id: example_id
  targets: PredictionString
  metric: share_right_with_blanks

defects:
  - kind: wrong_score
    text: A rightly empty row earns credit, which it did not in the leaderboard's F1, so scores are inflated.
    fix: The score is 2 TP / (2 TP + FP + FN), as described.
  - kind: other
    text: Each question has one annotation where the leaderboard's had up to five.

corrected:
  grading: {metric: f1_of_answers}

checksums:
  zip: 4d3bbcfad1ff7ea12f3c1c3347c4f821
  public:
    sample_submission.csv: 483bdebc6d8e55344c3e0124061eb0ff
    simplified-nq-test.jsonl: 3abc9e42896e04f4aeaa493e5944e49a
    simplified-nq-train.jsonl: 47ef1135698eb044006d1e65b68916b5
  private:
    gold_submission.csv: 544ba606cfb641eed0d222c3d94ffee6
    test.jsonl: 86393efdae1c319a8d1d18e36f490e97
  assets:
    description.md: ff384f41c6d8b48928125b6bb0317a355dad00c686a9394f40ed913d3e281ff3
    description_obfuscated.md: 194743b5f6b970df9ac8606962049c048ac028cf81f9acfa0c48c05d8606be19
    kernels.txt: 001695537876746560458f9012d71d48865d564ec83c10d361800b96c37c7f00
    leaderboard.csv: f7adc06eeabb0b06983579d0919ec1ee776ceb6381af9642967a16c0358b0146
