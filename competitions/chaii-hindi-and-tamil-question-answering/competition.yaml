name: Hindi and Tamil Question Answering
summary: >-
  Answer questions on Hindi and Tamil passages by quoting the passage. Submit `id` and `PredictionString`, the
  quoted text. The metric is the mean Jaccard overlap of lower-cased words.
category: Training LLMs
complexity: medium
size_gb: 0.032
splits: [medium, split75]
metric: word-level-jaccard-score
is_lower_better: false
leaderboard:
  teams: 943
  thresholds: {gold: 0.76305, silver: 0.73984, bronze: 0.73725, median: 0.72756}

preparation:
  read: train.csv
  split: {test_size: 0.1, seed: 0}
  tables:
    public/train.csv: train
    public/test.csv: {drop: [answer_text, answer_start]}
    private/test.csv: {columns: [id, answer_text], rename: {answer_text: PredictionString}}
    public/sample_submission.csv: {columns: [id], set: {PredictionString: dummy text}}

grading:
  id: id
  targets: PredictionString
  max_size: 64M  # every word is held in memory
  metric: word_jaccard
  options: {numbers: invalid}

defects:
  - kind: wrong_score
    text: An answer such as `None` or `NA` is read as empty, and the right prediction for it scores 0.
    fix: Cells are read as text, and any such word is right for an answer that the data has lost.
  - kind: other
    text: A submission whose predictions are all numbers is invalid.
    fix: It is scored.
  - kind: other
    text: >-
      The test answers come from one annotator and the leaderboard's from three, so scores compare only
      roughly.
  - kind: other
    text: A passage with several questions can be in both the training and the test set.

corrected:
  grading: {as_text: true, metric: overlap_of_words, options: null}

checksums:
  zip: 2766e34372404b2563fae09ddcc95161
  public:
    sample_submission.csv: 772a81a2f11029153ebe965572fd9410
    test.csv: f0fe24d3f56320b3d1dae5a66aef0fac
    train.csv: b032f44429b21d64a103a3e7f8d61ad0
  private:
    test.csv: 3ae8b59f0ae28791170f45313fdf0432
  assets:
    description.md: 744515f9f04e76873bb828c5da5ba5b494d0c118e59aed28e8fec19fe81c8a3b
    description_obfuscated.md: 7e588d4446e4f1b879aa719ffd40c2077b7cee25c961fdb612fbcf772ccb9cfd
    kernels.txt: 9ecb177ba86b21563596cf09b5fde64b27f2553b6fe5cee81eaa9e4c7b3e1c56
    leaderboard.csv: b7145be0472d5722d1798268b996f9706b7e180d4f3a5bed5da39be9a8caaef3
