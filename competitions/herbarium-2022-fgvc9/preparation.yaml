preparation:
  split: {test_size: 0.2, seed: 0}
  tables:
    private/answers.csv: test
    public/sample_submission.csv: {set: {Predicted: 42}}
  settings: {smallest_drawn: 1, shuffle_seed: 0}
