preparation:
  split: {test_size: 0.2, seed: 0}
  disjoint: [id]
  tables:
    private/test.csv: test
    private/sample_submission.csv: {set: {is_iceberg: 0.5}}
    public/sample_submission.csv.7z!sample_submission.csv: {set: {is_iceberg: 0.5}}
