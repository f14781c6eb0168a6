preparation:
  read: {path: train.csv, columns: 7}
  split: {test_size: 0.1, seed: 0, by: Patient, groups: sorted}
  tables:
    public/train.csv: train
    public/test.csv: first_visits
    private/test.csv: {rows: weeks, derive: {Patient_Week: "{Patient}_{Weeks}"}, set: {Confidence: 100}}
    public/sample_submission.csv:
      rows: weeks
      derive: {Patient_Week: "{Patient}_{Weeks}"}
      columns: [Patient_Week, FVC]
      set: {FVC: 2000, Confidence: 100}
  media:
    - {from: "train/{Patient}", train: public/train/, test: public/test/}
