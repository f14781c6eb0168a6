preparation:
  split: {test_size: 0.12, seed: 0}
  tables:
    private/answers.csv: test
    public/kaggle_sample_submission.csv: {set: {predicted: 654}}
  files: {val2019.json: public/}
  # Uncompressed, whatever their names say.
  archives: {public/train_val2019.tar.gz: tar, public/test2019.tar.gz: tar}
  settings: {smallest_drawn: 5, shuffle_seed: 0}
