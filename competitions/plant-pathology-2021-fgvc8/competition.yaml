name: Plant Pathology 2021 - FGVC8
summary: >-
  List the diseases that photographs of apple leaves show. Submit `image` and `labels`, names separated by
  spaces, or `healthy`. The metric is F1, pooled over all images.
category: Image Classification
complexity: medium
size_gb: 16.1
splits: [medium, split75, systemcard]
metric: micro-f1-score
is_lower_better: false
leaderboard:
  teams: 626
  thresholds: {gold: 0.8612, silver: 0.85305, bronze: 0.83508, median: 0.754445}
answers: private/answers.csv

preparation:
  read: train.csv
  split: {test_size: 0.2, seed: 0}
  disjoint: [image]
  tables:
    public/train.csv: train
    private/answers.csv: test
    public/sample_submission.csv: {columns: [image, labels], set: {labels: healthy}}
  media:
    - {from: "train_images/{image}", train: public/train_images/, test: public/test_images/}

grading:
  id: image
  targets: labels
  metric: micro_f1
  options: {unknown_tags: free}

defects:
  - kind: wrong_score
    text: The grader pools counts over all images, while the leaderboard used a mean F1.
    fix: The score is the mean of each image's F1.
  - kind: exploit
    text: Predicted tags that no test answer has cost nothing.
    fix: They count as false positives.

corrected:
  grading: {metric: f1_of_each_row, options: null}

checksums:
  zip: c1b568a240bbf0c039b2d5c3fb84a4d5
  public:
    sample_submission.csv: fc2941d5d4aedafb25332b57342688bf
    train.csv: 0c4ca06e59e35f1e00f55aa79a5dadc5
  private:
    answers.csv: cfe891cbe7e6b58e77919acb517125ea
  assets:
    description.md: 6c081ebad6b60386f999315097acf37f379cce4a2b5d7c88ce8846f5c77aae6c
    description_obfuscated.md: 903be9466f1b89ffc97165c3d899ae801ad4028bde9ecdc57fc5ef93187b5e12
    kernels.txt: a493a2e485d4934336e81520043c9d330374dfb2e34160f36f2d6b08fdd58d67
    leaderboard.csv: 5c511350e83ac758041d70d532617bee8e250a3e89438c0615d1733b04f6757b
