preparation:
  read: train.csv
  split: {test_size: 0.1, seed: 0}
  tables:
    public/train.csv: train
    public/test.csv: {drop: [answer_text, answer_start]}
    private/test.csv: {columns: [id, answer_text], rename: {answer_text: PredictionString}}
    public/sample_submission.csv: {columns: [id], set: {PredictionString: dummy text}}
