preparation:
  # The test share is Kaggle's.
  split: {seed: 0}
  tables:
    private/answers.csv: test
    public/sampleSubmission.csv: {set: {ClassId: 0}}
