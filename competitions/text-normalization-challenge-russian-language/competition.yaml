name: Text Normalization Challenge - Russian Language
summary: >-
  Write out tokens of Russian text, such as numbers and dates, as they are spoken. Submit `id`, as
  `sentence_token`, and `after`, the spoken form. The metric is the share of exact matches.
category: Sequence to Sequence
complexity: low
size_gb: 0.01
splits: [low, split75]
metric: accuracy
is_lower_better: false
leaderboard:
  teams: 163
  thresholds: {gold: 0.99012, silver: 0.98232, bronze: 0.97592, median: 0.97591}
answers: private/answers.csv
sample_submission: private/sample_submission.csv

preparation:
  read:
    path: ru_train.csv.zip!ru_train.csv
    columns: [sentence_id, token_id, class, before, after]
    types: {before: str, after: str}
  split: {test_size: 0.1, seed: 0, by: sentence_id, order: raw}
  renumber: {column: sentence_id, grouped: true}
  csv: {quote_text: true}
  tables:
    public/ru_train.csv.zip!ru_train.csv: train
    public/ru_test_2.csv.zip!ru_test_2.csv: {columns: [sentence_id, token_id, before]}
    private/answers.csv: {derive: {id: "{sentence_id}_{token_id}"}, columns: [id, after]}
    private/sample_submission.csv: &unchanged
      {derive: {id: "{sentence_id}_{token_id}"}, columns: [id, before], rename: {before: after}}
    public/ru_sample_submission_2.csv.zip!ru_sample_submission_2.csv: *unchanged
  archives:
    public/ru_train.csv.zip: stored_zip
    public/ru_test_2.csv.zip: stored_zip
    public/ru_sample_submission_2.csv.zip: stored_zip

grading:
  id: id
  targets: after
  metric: exact_match

defects:
  - kind: other
    text: Tokens such as `NA` and `null` are blanked in the data, and all such words count as equal.
  - kind: other
    text: The official description names test files without the `_2` that the prepared ones have.

checksums:
  zip: cbe64d0eb83f22f1838806121fc5c6e2
  public: {}
  private:
    answers.csv: 22913afbc4db4599fa201655efb4906b
    sample_submission.csv: d815d621314754ed7b886b5d16f91d93
  assets:
    description.md: fb6eff07eae86287a6bf6d76bf7d79f3b3d2db4f2d1d6a2579bcaf1fbc602710
    description_obfuscated.md: 217e3b5d7f0b4540f1573d55944109da3c02aea255e3ac3bfc0528ed2a81a8bc
    kernels.txt: 2145901a6a8f07558dc87a03bd447d1c212d398961ca2ee751f5cf725f142495
    leaderboard.csv: 3fab6cb146c951ad97fdca572272c2e08c087ac3fd371845970fca5d415af1ab
