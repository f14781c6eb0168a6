preparation:
  # The test part is as large as Kaggle's validation set.
  split: {seed: 0}
  tables:
    private/answers.csv: test
    public/sample_submission.csv: {derive: {encoded_pixels: "{@guess}"}}
  files: {validation: public/, validation_metadata.json: public/}
  settings: {sample_seed: 0, sample_guesses: [1 3 10 5, "-"]}
