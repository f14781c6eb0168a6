preparation:
  read: train.csv
  split: {test_size: 0.1, seed: 0}
  tables:
    public/train.csv: train
    private/test.csv: test
    public/train_annotations.csv: {from: train_annotations.csv, rows: train, match: StudyInstanceUID}
    public/sample_submission.csv:
      columns: [StudyInstanceUID]
      set:
        ETT - Abnormal: 0
        ETT - Borderline: 0
        ETT - Normal: 0
        NGT - Abnormal: 0
        NGT - Borderline: 0
        NGT - Incompletely Imaged: 0
        NGT - Normal: 0
        CVC - Abnormal: 0
        CVC - Borderline: 0
  media:
    - {from: "train/{StudyInstanceUID}.jpg", train: public/train/, test: public/test/}
