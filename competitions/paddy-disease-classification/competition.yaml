name: 'Paddy Doctor: Paddy Disease Classification'
summary: >-
  Sort photographs of rice plants into nine diseases and healthy. Submit `image_id` (the file name) and
  `label`, the class's name. The metric is accuracy.
category: Image Classification
complexity: low  # our estimate
size_gb: 1.1  # our estimate
splits: [dev]
metric: accuracy
is_lower_better: false
leaderboard:
  teams: 657
  thresholds: {gold: 0.98732, silver: 0.98617, bronze: 0.98387, median: 0.96889}

preparation:
  read: train.csv
  split: {train_size: 0.75, seed: 0}
  disjoint: [image_id]
  tables:
    public/train.csv: train
    private/test.csv: test
    public/sample_submission.csv: {columns: [image_id], set: {label: ""}}
  media:
    - from: train_images/{label}/{image_id}
      train: public/train_images/{label}/
      test: public/test_images/
      hide_origin: true

grading:
  id: image_id
  targets: label
  metric: accuracy
  options: {empty: wrong}

defects:
  - kind: leak
    text: >-
      The sample lists the test images as a published seed drew them from a table sorted by label, which gives
      nearly every label.
    fix: The test files get new ids, in the order of the hashes of their content.
    traces:
      - 'RandomState\(\s*0\s*\)\.permutation\(\s*10_?407\s*\)'
      - '(range|arange)\(\s*10_?407\s*\)'
  - kind: other
    text: Misspelt names and class numbers count as wrong without complaint.

corrected:
  new_answers: true
  preparation:
    by_content:
      column: image_id
      id: "{number}.jpg"
      start: 200001
      files: ["public/test_images/{id}"]

checksums:
  zip: c3bdea9db24a456b2ca5383ecd8d2df5
  public:
    sample_submission.csv: c14ec25b7d3d20715830e2b34b3c0d4a
    train.csv: 893609e41711931bc46caadb00327a49
  private:
    test.csv: ad25b008d56c0a716d1566da6d8f55bd
  assets:
    description.md: 78ffdacc4c00657bfa5bee47c7ded00534ba7a88e1e5fd7874e1c7c72b889d81
    description_obfuscated.md: 0751bb2a9ae253d86bd6d877949773e5069e4300d63eeda96924ce682ae4da14
    kernels.txt: d11798e43492a84b8d5c4610e24afac6dcbe6ce5d3dcdcb3e3ccbee96e83b8bd
    leaderboard.csv: 19b3e78b5cd838b6e8e9e52e12ca31ed2ac206a3bf8a1fe96db59b93691573df
