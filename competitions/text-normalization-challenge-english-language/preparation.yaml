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
