preparation:
  read: {path: train.csv, columns: [essay_id, full_text, score]}
  split: {test_size: 0.1, seed: 0}
  disjoint: [essay_id]
  tables:
    public/train.csv: train
    private/answers.csv: test
    public/test.csv: {drop: [score]}
    public/sample_submission.csv: {rows: sample, columns: [essay_id, score]}
  settings: {sample_seed: 42}
