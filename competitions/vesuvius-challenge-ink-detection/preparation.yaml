preparation:
  read: train/3/inklabels_rle.csv
  tables:
    private/inklabels_rle.csv: test
    private/gold_submission.csv: {columns: [Id, Predicted]}
    public/sample_submission.csv: {columns: [Id], set: {Predicted: 1 1 5 1}}
  files: {train/1: public/train/, train/2: public/train/}
