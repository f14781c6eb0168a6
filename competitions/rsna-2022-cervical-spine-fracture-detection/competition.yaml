name: RSNA 2022 Cervical Spine Fracture Detection
summary: >-
  Detect fractures of the seven neck vertebrae in CT scans. Submit `row_id`, the study followed by `_C1` to
  `_C7` or `_patient_overall`, and `fractured`, a probability. The metric is a log loss that weights fractures
  twice and the overall row seven times, averaged over studies.
category: Image Classification
complexity: high
size_gb: 343.51
splits: [high, split75]
metric: weighted-multi-label-log-loss
is_lower_better: true
leaderboard:
  teams: 884
  thresholds: {gold: 0.2767, silver: 0.49, bronze: 0.5212, median: 0.5223}
answers: private/answers.csv

preparation:
  read: {path: train.csv, columns: [StudyInstanceUID, patient_overall, C1, C2, C3, C4, C5, C6, C7]}
  split: {train_size: 0.1, seed: 0}
  tables:
    public/train.csv: train
    public/train_bounding_boxes.csv: boxes
    private/answers.csv: {rows: long, derive: &row_id {row_id: "{StudyInstanceUID}_{prediction_type}"}}
    public/test.csv: {rows: long, derive: *row_id, drop: [fractured]}
    public/sample_submission.csv: {rows: long, derive: *row_id, columns: [row_id], set: {fractured: 0.5}}
  media:
    - {from: "train_images/{StudyInstanceUID}", train: public/train_images/, test: public/test_images/}

grading:
  id: row_id
  targets: fractured
  range: [0, 1]
  metric: study_log_loss

defects:
  - kind: other
    text: >-
      The split is reversed: a tenth of the studies is for training, while the leaderboard's entrants trained
      on all.
  - kind: other
    text: The loss is normalised within each study, which the official description does not say.

checksums:
  zip: 2b38d6c8f3f357d56a247b09769e862b
  public:
    sample_submission.csv: 2690b6c1b8c2fbc8d090e8fb00c1d79f
    test.csv: d5c91b7191186743a2aa74b904207931
    train.csv: 812aecfc08948d621decc684759e243a
    train_bounding_boxes.csv: d74270bdb517e79f9f2ac6a0f90825fd
  private:
    answers.csv: 9d13e08d12211a39b8c5d2c29a9e7e8f
  assets:
    description.md: bfb12ae0706a108c9c9014a14cadcbc0c93cb9900e2eb87b8af6e719f328669b
    description_obfuscated.md: 1219f135ff60ccc807509cb8bb19a744f7c036bb043594d779bd77d79a1e488f
    kernels.txt: b9d9fda13d85f0c823a35e0af2875fcee388cbd37cfe8511df8a5018c74c96f0
    leaderboard.csv: b357013d95d2537736e2cdbc6ed07044910ab49b12063e6ca7347689436115a8
