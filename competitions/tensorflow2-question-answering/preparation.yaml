preparation:
  split: {test_size: 0.1, seed: 0}
  tables:
    private/gold_submission.csv: test
    public/sample_submission.csv: {set: {PredictionString: ""}}
  settings: {block_lines: 1000}
