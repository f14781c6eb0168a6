preparation:
  parts:
    test: {path: test_private_expanded.csv, columns: 45}
  tables:
    public/test.csv: {columns: [id, comment_text]}
    public/sample_submission.csv: {columns: [id], set: {prediction: 0.0}}
  files: {train.csv: public/, test_private_expanded.csv: private/test.csv}
