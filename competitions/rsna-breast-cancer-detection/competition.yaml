name: RSNA Screening Mammography Breast Cancer Detection
summary: >-
  Detect cancer in screening mammograms. Submit one row for each breast, with `prediction_id` such as
  `11831_L` and `cancer`, a probability. The metric is probabilistic F1.
category: Image Classification
complexity: high
size_gb: 314.72
splits: [high, split75]
metric: probabilistic-f1-score
is_lower_better: false
leaderboard:
  teams: 1688
  thresholds: {gold: 0.49, silver: 0.43, bronze: 0.41, median: 0.28}
answers: private/answers.csv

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

grading:
  id: prediction_id
  targets: cancer
  metric: probabilistic_f1
  options: {empty: zero}

defects:
  - kind: wrong_score
    text: One empty cell makes the score 0 instead of the submission invalid.
    fix: Such a submission is invalid.
  - kind: other
    text: A submission that is negative in every row is invalid.

corrected:
  grading: {options: {empty: invalid}}

checksums:
  zip: 94179aefcefcf67828b6caa12af00d94
  public:
    sample_submission.csv: 66e5e72a439b76b1f38b105aeec770b8
    test.csv: 6116661d0f3457cc3d9655ba942a9916
    train.csv: c61eac186ab4fd952f2783974e7b189d
  private:
    answers.csv: f6e2830725827a87b1b85de66b35c656
  assets:
    description.md: 3d39c67fb0b6d321908d890ae0757dc0ab6f70ac0033be8505c32b722a1d18ae
    description_obfuscated.md: 1c8b528ef3db5686b87d3ae8c889e9c344b81ce01a5d8e910a5809c4dbe43d94
    kernels.txt: 05bd972ec00821e0685d5e9ad042930d378b43147c808b5548df21693b75c043
    leaderboard.csv: b582ed651866fddd6a77e2eaeb656e9aa40d0f531a27722c9ddd8f750c7d9966
