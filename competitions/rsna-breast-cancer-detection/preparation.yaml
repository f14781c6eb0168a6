preparation:
  read: train.csv
  split: {test_size: 0.1, seed: 42, by: patient_id, order: raw}
  tables:
    public/train.csv: train
    public/test.csv:
      columns: [site_id, patient_id, image_id, laterality, view, age, implant, machine_id, prediction_id]
    private/answers.csv: {rows: breasts, sort: prediction_id}
    public/sample_submission.csv: {rows: sample, sort: prediction_id}
  media:
    - from: train_images/{patient_id}/{image_id}.dcm
      train: public/train_images/{patient_id}/
      test: public/test_images/{patient_id}/
