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
