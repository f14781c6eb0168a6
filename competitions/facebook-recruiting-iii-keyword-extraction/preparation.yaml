preparation:
  read: {path: Train.zip!Train.csv, types: {Id: str, Title: str, Body: str, Tags: str}}
  split: {test_size: 0.1, seed: 0}
  batch_rows: 200000
  tables:
    public/train.csv: train
    private/test.csv: test
    public/test.csv: {drop: [Tags]}
    public/sample_submission.csv: {set: {Tags: "javascript c# python php java"}}
