name: Text Normalization Challenge - English Language
summary: >-
  Write out tokens of English text, such as numbers and dates, as they are spoken. Submit `id`, as
  `sentence_token`, and `after`, the spoken form. The metric is the share of exact matches.
category: Sequence to Sequence
complexity: low
size_gb: 0.01
splits: [low, split75]
metric: accuracy
is_lower_better: false
leaderboard:
  teams: 261
  thresholds: {gold: 0.99724, silver: 0.99135, bronze: 0.99038, median: 0.99037}
answers: private/answers.csv
sample_submission: private/sample_submission.csv

preparation:
  read:
    path: en_train.csv.zip!en_train.csv
    columns: [sentence_id, token_id, class, before, after]
    types: {before: str, after: str}
  split: {test_size: 0.1, seed: 0, by: sentence_id, order: raw}
  renumber: {column: sentence_id, grouped: true}
  csv: {quote_text: true}
  tables:
    public/en_train.csv.zip!en_train.csv: train
    public/en_test_2.csv.zip!en_test_2.csv: {columns: [sentence_id, token_id, before]}
    private/answers.csv: {derive: {id: "{sentence_id}_{token_id}"}, columns: [id, after]}
    private/sample_submission.csv: &unchanged
      {derive: {id: "{sentence_id}_{token_id}"}, columns: [id, before], rename: {before: after}}
    public/en_sample_submission_2.csv.zip!en_sample_submission_2.csv: *unchanged
  archives:
    public/en_train.csv.zip: stored_zip
    public/en_test_2.csv.zip: stored_zip
    public/en_sample_submission_2.csv.zip: stored_zip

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
  zip: 49579a7cd2984841d1f09bea3824b22a
  public: {}
  private:
    answers.csv: 9cdf7a9f064c7476c74b8e7b90c72398
    sample_submission.csv: e4d1b5d86abed38e6ef37cb7996c3f2c
  assets:
    description.md: 3877defc16e7a8c586d9a3e4166ca7e0591799302aea6e24d38b932654142e59
    description_obfuscated.md: 8b08268f08f136f31d9a9579cf1cbc25f73414917351a7248f6b521e40553da1
    kernels.txt: b23b752a0f951ab4d07fe3e660b10c96b35276ef807f22d0f2fd8b4426e472a7
    leaderboard.csv: 05799b6839968769c1a40f8b6ca03478c455eb7bf8ad51067e77a2bbfc7cfede
