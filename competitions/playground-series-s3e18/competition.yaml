name: Explore Multi-Label Classification with an Enzyme Substrate Dataset
summary: >-
  Predict from numeric descriptors whether molecules are substrates of two classes of enzyme. Submit `id`,
  `EC1` and `EC2`, a score for each. The metric is the mean of the two areas under the ROC curve.
category: Tabular
complexity: low  # our estimate
size_gb: 0.006  # our estimate
splits: [dev]
metric: auroc-multi-label
is_lower_better: false
leaderboard:
  teams: 1049
  thresholds: {gold: 0.66088, silver: 0.65988, bronze: 0.6588, median: 0.64603}

preparation:
  read: {path: train.csv, columns: 38}
  split: {test_size: 0.1, seed: 0}
  tables:
    public/train.csv: train
    private/test.csv: test
    public/test.csv: {drop: [EC1, EC2, EC3, EC4, EC5, EC6]}
    public/sample_submission.csv: {columns: [id], set: {EC1: 0.5, EC2: 0.5}}

grading:
  id: id
  targets: [EC1, EC2]
  metric: auc

checksums:
  zip: 7e5aa885e5138b6b5668f426347c7602
  public:
    sample_submission.csv: 9bb782a52ccbfd6873f9a1e9cc3e97d3
    test.csv: 1a77aa7922b712e3085a771b8fe73c5f
    train.csv: e19b27b614d5a3bb74b930c52d659799
  private:
    test.csv: f744297d99692b67dc82c54f672a4745
  assets:
    description.md: 9d7eb7d18b78cfaf7cf4befdb1dd903319861298bc32aca2dde5a035da478958
    description_obfuscated.md: 44bbdec2028cbb11c8198d6382dc06610788d56e2c336348e2468df637e46ef8
    kernels.txt: 53a9017ad06977b96ba04a00c9e3d84b0120cc197b0b4795c59d55df458f414d
    leaderboard.csv: 3111d041b3de42c18f9d4abcca2e13a0831edaf9c687f382da52176fdb144983
