name: RANZCR CLiP - Catheter and Line Position Challenge
summary: >-
  Judge the placement of catheters and tubes in chest X-rays. Submit `StudyInstanceUID` and a probability from
  0 to 1 for each of the sample submission's nine labels. The metric is the mean of the nine areas under the
  ROC curve.
category: Image Classification
complexity: low
size_gb: 13.13
splits: [low, split75]
metric: auc-roc
is_lower_better: false
leaderboard:
  teams: 1547
  thresholds: {gold: 0.97357, silver: 0.97152, bronze: 0.9709, median: 0.9675}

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

grading:
  id: StudyInstanceUID
  targets:
    - ETT - Abnormal
    - ETT - Borderline
    - ETT - Normal
    - NGT - Abnormal
    - NGT - Borderline
    - NGT - Incompletely Imaged
    - NGT - Normal
    - CVC - Abnormal
    - CVC - Borderline
  range: [0, 1]
  metric: auc

defects:
  - kind: wrong_score
    text: The grader averages nine labels, while the leaderboard averaged eleven.
    fix: All eleven are scored, and the sample has them.
  - kind: other
    text: One patient's X-rays can be in both the training and the test set.
  - kind: other
    text: The official description promises TFRecord files, which are not prepared.

corrected:
  grading:
    targets:
      - ETT - Abnormal
      - ETT - Borderline
      - ETT - Normal
      - NGT - Abnormal
      - NGT - Borderline
      - NGT - Incompletely Imaged
      - NGT - Normal
      - CVC - Abnormal
      - CVC - Borderline
      - CVC - Normal
      - Swan Ganz Catheter Present
  preparation:
    tables:
      public/sample_submission.csv:
        from: public/sample_submission.csv
        set: {CVC - Normal: 0, Swan Ganz Catheter Present: 0}

checksums:
  zip: f8a117e7ba1b5527c99c80b54beddeb5
  public:
    sample_submission.csv: fade90160bce8a12138711b20fa89584
    train.csv: 620fa6759729f96539ed66ae860a84f9
    train_annotations.csv: 1929aab17c1206719cc7edf6d7e9e57b
  private:
    test.csv: e2959bb0ca0ca9fc983b02e01caf31fa
  assets:
    description.md: 9e44dcf23f08a1834d5b89cd784f1956a3c60c016be632e5499fb16319179d77
    description_obfuscated.md: b69a26e4fa6b63afecfc394de091a2d5a7f3e37be1b80a140787e96b4a293746
    kernels.txt: e0574d8c5e4130e8e744d76ae5605f387abac7de1c340393a5ba6bf5abb08165
    leaderboard.csv: 5ffa7a1161f71c4418a8496136853864e1a71d76fbbb6e895df493a4bae736e6
