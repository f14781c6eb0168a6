preparation:
  read: train.zip!train.csv
  split: {test_size: 0.1, seed: 0}
  classes: [EAP, HPL, MWS]
  tables:
    public/train.csv: train
    public/test.csv: {drop: [author]}
    private/test.csv: {columns: [id], one_hot: author}
    public/sample_submission.csv:
      columns: [id]
      set: {EAP: 0.403493538995863, HPL: 0.287808366106543, MWS: 0.308698094897594}
