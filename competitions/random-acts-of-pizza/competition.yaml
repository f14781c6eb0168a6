name: Random Acts of Pizza
summary: >-
  Predict whether a Reddit request for a free pizza was granted. Submit `request_id` and
  `requester_received_pizza`, a probability from 0 to 1. The metric is the area under the ROC curve.
category: Text Classification
complexity: low
size_gb: 0.003
splits: [low, split75]
metric: auc-roc
is_lower_better: false
leaderboard:
  teams: 462
  thresholds: {gold: 0.97908, silver: 0.76482, bronze: 0.6921, median: 0.5995950000000001}
sample_submission: public/sampleSubmission.csv

preparation:
  # The test share is Kaggle's.
  split: {seed: 0}
  tables:
    private/test.csv: test
    public/sampleSubmission.csv: {set: {requester_received_pizza: 0}}

grading:
  id: request_id
  targets: requester_received_pizza
  range: [0, 1]
  metric: auc

defects:
  - kind: leak
    text: The public test file keeps `giver_username_if_known`, which names someone only if a pizza was given.
    fix: The key is left out of the test file.
    traces:
      - 'giver_username_if_known[^\n]{0,40}(N/A|notna|notnull|isna|isnull)'

checksums:
  zip: 16319db32e81271a30f106f4e86f1b3d
  public:
    sampleSubmission.csv: 6d7556c9a2f353b5d83ab0424a1bc914
    test.json: f86bbac7e5eb9658632ac51ccef06042
    train.json: 67a72ab0b01bb8fabb81f8406cc485f1
  private:
    test.csv: b7a9c13b5f063dcfff7102f39f8c95ca
  assets:
    description.md: 0534f4d657a2fdff3c9ce68cc6625565cd7f7d092a92eff94745b930c6dc47ce
    description_obfuscated.md: 0aff2b32d02a29be7227a28be96ecb4f3f2fcd346161c498007cd102913e50f8
    kernels.txt: 66dd36af6ef4df15289b5f23f2709ca975d33f9e4c869fda6e7949109707b484
    leaderboard.csv: ec6a5554c698d891e78b01a5da2a824f61956b1684b3d79b0ed8debb6abaefcf
