preparation:
  read: train.csv
  split: {test_size: 0.1, seed: 0}
  tables:
    public/train.csv: train
    private/test.csv: test
    public/test.csv: {drop: [selected_text]}
    public/sample_submission.csv: {columns: [textID], set: {selected_text: ""}}
