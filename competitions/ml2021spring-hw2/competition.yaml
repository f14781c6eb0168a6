name: ML2021Spring-hw2
summary: >-
  Classify frames of speech into phonemes from precomputed features. Submit `Id`, the row of the test array
  counted from 0, and `ClassId`, a whole number. The metric is accuracy.
category: Audio Classification
complexity: low  # our estimate
size_gb: 5.8  # our estimate
splits: [dev]
metric: accuracy
is_lower_better: false
leaderboard:
  teams: 1524
  thresholds: {gold: 0.76705, silver: 0.76261, bronze: 0.76105, median: 0.72566}
answers: private/answers.csv
sample_submission: public/sampleSubmission.csv

preparation:
  # The test share is Kaggle's.
  split: {seed: 0}
  tables:
    private/answers.csv: test
    public/sampleSubmission.csv: {set: {ClassId: 0}}

grading:
  id: Id
  targets: ClassId
  metric: accuracy

defects:
  - kind: leak
    text: >-
      Frames are split at random, so a test frame's neighbours are usually in the training set with their
      labels.
    fix: The frames are in the order of time, and the last of them are the test set.
    traces:
      - '(permutation|range)\(\s*1_?229_?932\s*\)'
      - '(?i)RandomState\(\s*0\s*\)\.permutation\([^\n]{0,60}train[^\n]{0,60}\+[^\n]{0,60}test'
  - kind: other
    text: One cell of text makes the score 0 instead of the submission invalid.
    fix: Such a submission is invalid.
  - kind: other
    text: The official description gives wrong file names and row counts.

corrected:
  grading: {options: {other_type: invalid}}
  new_answers: true
  preparation:
    tables:
      private/answers.csv: test

checksums:
  zip: 4bce22f1c15d09d6f224d99853dcb79f
  public:
    sampleSubmission.csv: 4fe69a042cfe9e066c088e603917eec4
  private:
    answers.csv: 9fde0306ed6a02eea1b27686c54ce2bf
  assets:
    description.md: 4be55954d8f4f167b96c407bdcbf51889a599582c108a7b7e576206dbe15e6a8
    description_obfuscated.md: e53230fd0f9e1764178adeb2014a847b7bc781ab1bfde95c4aee57bfdf0bf4cb
    kernels.txt: 127d56f681abfa2db1ff1b8d07b2c17fafa2424f698d43df8791699813171939
    leaderboard.csv: 5b05251108c31782432318cbe25f60b59562e08a0e3fd734953f04c8477d1549
