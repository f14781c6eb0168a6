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
