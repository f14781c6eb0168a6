preparation:
  # The test share is Kaggle's.
  split: {seed: 0}
  tables:
    private/test.csv: test
    public/sampleSubmission.csv: {set: {requester_received_pizza: 0}}
