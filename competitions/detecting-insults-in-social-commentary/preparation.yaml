preparation:
  parts:
    train: {path: train.csv, columns: [Insult, Date, Comment]}
    test: {path: test_with_solutions.csv, columns: [Insult, Date, Comment, Usage]}
  disjoint: [Comment]
  tables:
    private/gold_submission.csv: {drop: [Usage]}
    public/test.csv: {columns: [Date, Comment]}
    public/sample_submission_null.csv: {drop: [Usage], set: {Insult: 0}}
  files: {train.csv: public/, test_with_solutions.csv: private/test.csv}
