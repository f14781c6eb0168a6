name: TensorFlow Speech Recognition Challenge
summary: >-
  Recognise the word in one-second audio clips. Submit `fname` and `label`, spelt like the training folders.
  The metric is accuracy.
category: Audio Classification
complexity: medium
size_gb: 3.76
splits: [medium, split75]
metric: accuracy
is_lower_better: false
leaderboard:
  teams: 1314
  thresholds: {gold: 0.90485, silver: 0.89627, bronze: 0.88793, median: 0.77722}

preparation:
  split: {test_size: 0.1, seed: 0}
  tables:
    private/test.csv: {derive: &clip {fname: "clip_{number:08}.wav"}, columns: [fname, label]}
    public/sample_submission.csv: {derive: *clip, columns: [fname], set: {label: silence}}
  media:
    - from: train.7z!train/audio/{path}
      train: public/train/audio/{label}/
      test: public/test/audio/clip_{number:08}.wav
      hide_origin: true

grading:
  id: fname
  targets: label
  metric: accuracy

defects:
  - kind: wrong_score
    text: The answers keep every word, so the documented labels `unknown` and `silence` are always wrong.
    fix: Other words count as `unknown` and background noise as `silence`, in the answers and the submission.
  - kind: leak
    text: A test clip's number reveals its place in a list sorted by label, and so nearly always the label.
    fix: The test files get new ids, in the order of the hashes of their content.
    traces:
      - 'RandomState\(\s*0\s*\)\.permutation\(\s*64_?727\s*\)'
      - '(range|arange)\(\s*64_?727\s*\)'
  - kind: other
    text: The same speakers are in the training and the test set, unlike on Kaggle.
  - kind: other
    text: Long recordings of background noise can be among the test clips.

corrected:
  grading: {metric: accuracy_of_twelve}
  new_answers: true
  preparation:
    by_content:
      column: fname
      id: "clip_{number:08}.wav"
      start: 10000000
      files: ["public/test/audio/{id}"]

checksums:
  zip: 8e459afaaf22efd6411d545a690a7452
  public:
    sample_submission.csv: 0b22e4798056a81416614ee8aa3c6ae5
  private:
    test.csv: 5f4d739491ce2cc9acecaffca9787367
  assets:
    description.md: 5db75ce5e07e77b3e80917c485d14d4bd93e8eaf3e95bb82484e439e2a9f3123
    description_obfuscated.md: becc17100d027b13889dfefdace11420d5a3c7f56aed51c3039e6cec07278551
    kernels.txt: 4f653139ba8bdecb512b1bb5ccd5eec83ca07dce374c73c7113413a1baeb850d
    leaderboard.csv: 5f0d198ca31e37837574b6185c30557cc60c353048a875d7a25f5aa11d135898
