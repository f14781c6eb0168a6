name: Statoil/C-CORE Iceberg Classifier Challenge
summary: >-
  Tell icebergs from ships in small two-band radar images. Submit `id` and `is_iceberg`, a probability. The
  metric is log loss.
category: Image Classification
complexity: medium
size_gb: 0.3021
splits: [medium, split75]
metric: log-loss
is_lower_better: true
leaderboard:
  teams: 3330
  thresholds: {gold: 0.11374, silver: 0.13753, bronze: 0.14552, median: 0.20371}
sample_submission: private/sample_submission.csv

preparation:
  split: {test_size: 0.2, seed: 0}
  disjoint: [id]
  tables:
    private/test.csv: test
    private/sample_submission.csv: {set: {is_iceberg: 0.5}}
    public/sample_submission.csv.7z!sample_submission.csv: {set: {is_iceberg: 0.5}}

grading:
  id: id
  targets: is_iceberg
  range: [0, 1]
  metric: log_loss

defects:
  - kind: leak
    text: >-
      Images with no incidence angle, which Kaggle kept out of its test set lest the gap give their label
      away, are in this one.
    fix: They are moved to the training set.
    traces:
      - '\.loc\[[^\n]{0,80}inc_angle[^\n]{0,80},\s*[\"'']is_iceberg[\"'']\s*\]\s*=[^=]'
  - kind: other
    text: The test set has 321 rows, and fewer in `corrected`, so scores are noisy.

corrected:
  new_answers: true
  preparation:
    tables:
      private/test.csv: test
      private/sample_submission.csv: {set: {is_iceberg: 0.5}}
      public/sample_submission.csv.7z!sample_submission.csv: {set: {is_iceberg: 0.5}}

checksums:
  zip: 20847b5ba9d0165bac850eb10d8fc234
  public: {}
  private:
    sample_submission.csv: eeade5905d2b08fe7efd353de37ac58b
    test.csv: 0b3eba8691a3cc72dcb7998baa672446
  assets:
    description.md: d04b805efd6cf6e5f064ea14b2edc63a6b6b89a64780f2fba2cb658f70a96438
    description_obfuscated.md: bfbc9c9660770b75717956821b07a8bba442f2d8bbd28b397eaf39403774aed6
    kernels.txt: ca087b0d29e7ebb34d87c5c349453f6929789df809aa72df1dbad4562bc29797
    leaderboard.csv: 56a65da03a5a8f25d8609bcdaf584b0145f2b0211161c62f0c365ad9875bf63a
