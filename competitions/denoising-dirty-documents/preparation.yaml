preparation:
  split: {test_size: 0.2, seed: 0}
  tables:
    private/answers.csv: test
    public/sampleSubmission.csv: {set: {value: 1}}
