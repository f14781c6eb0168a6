name: Kuzushiji Recognition
summary: >-
  Locate and read the characters on pages of old cursive Japanese. Submit `image_id` and `labels`, which
  repeats `label x y` with single spaces, the point lying inside the character. The metric is F1.
category: Image Classification
complexity: medium
size_gb: 4.51
splits: [medium, split75, systemcard]
metric: f1-score
is_lower_better: false
leaderboard:
  teams: 294
  thresholds: {gold: 0.903, silver: 0.8, bronze: 0.658, median: 0.5985}
perfect_submission: private/gold_submission.csv

preparation:
  read: train.csv
  split: {test_size: 0.1, seed: 0}
  tables:
    public/train.csv: train
    private/test.csv: test
    private/gold_submission.csv: points
    public/sample_submission.csv: {set: {labels: U+003F 1 1 U+FF2F 2 2}}
  media:
    - from: train_images.zip!{image_id}.jpg
      train: public/train_images.zip!
      test: public/test_images.zip!
  files: {unicode_translation.csv: public/}

grading:
  id: image_id
  targets: labels
  metric: point_f1

defects:
  - kind: other
    text: Kaggle's limit of 1,200 predictions a page is not enforced.
    why_open: Each surplus prediction counts as wrong.
  - kind: other
    text: A stray space voids the submission.
    fix: Cells are split at any white space.

corrected:
  grading: {metric: point_f1_of_words}

checksums:
  zip: dd6ab4e97c8aff48b38a423c992d8a6c
  public:
    sample_submission.csv: 9ebf151965c85f43249479f38392e00c
    train.csv: cb6a4b3dc1f2f2921394cf60ff8083d2
    unicode_translation.csv: 3b48a1cd37de399cf20dd018057900cf
  private:
    gold_submission.csv: f764948b29a9b7bd45c8fcd7fc8af117
    test.csv: 1d2c597a03e298e2f03eec22692271ec
  assets:
    description.md: c8fa1a92aba3cab42c18d4db5399437a8bbd4c015f8a6d619935b149c9c48869
    description_obfuscated.md: bd5817237980ebcf268590f87015a16b3fdb0548c5fc36c45956cf0a6fa14747
    kernels.txt: 70b5e0156d531bb6541c1ea686023190e671519d6de24675b09494654dc409bd
    leaderboard.csv: 59935b074c73bd3778e1db5a3c02119e0fe24f65e0fe534ff905398b3de33174
