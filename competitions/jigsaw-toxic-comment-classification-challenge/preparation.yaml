preparation:
  parts:
    train: train.csv.zip!train.csv
    test: test.csv.zip!test.csv
  disjoint: [id]
  tables:
    public/train.csv: train
    public/test.csv: test
    private/test.csv: {from: test_labels.csv.zip!test_labels.csv}
    public/sample_submission.csv:
      from: sample_submission.csv.zip!sample_submission.csv
      set: {toxic: 0.5, severe_toxic: 0.5, obscene: 0.5, threat: 0.5, insult: 0.5, identity_hate: 0.5}
