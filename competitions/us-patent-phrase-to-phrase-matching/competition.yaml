name: U.S. Patent Phrase to Phrase Matching
summary: >-
  Rate the similarity of pairs of phrases from patents, from 0 to 1. Submit `id` and `score`, which must not
  be constant. The metric is Pearson's correlation.
category: Text (Other)
complexity: medium
size_gb: 0.00214
splits: [medium, split75, systemcard]
metric: pearson-correlation-coefficient
is_lower_better: false
leaderboard:
  teams: 1889
  thresholds: {gold: 0.87, silver: 0.863, bronze: 0.8616, median: 0.851}

preparation:
  read: train.csv
  split: {test_size: 0.1, seed: 0}
  tables:
    public/train.csv: train
    private/test.csv: test
    public/test.csv: {drop: [score]}
    public/sample_submission.csv: {columns: [id], set: {score: 0}}

self_check: {sample: non-finite}

grading:
  id: id
  targets: score
  metric: pearson

defects:
  - kind: other
    text: The sample submission is constant, so it has no score and is invalid.
  - kind: other
    text: The same anchor phrases are in the training and the test set.

checksums:
  zip: e3eae0b5c78ed58de04e1f32e499188a
  public:
    sample_submission.csv: 282590a9bcbf32edf5d351a40a30c6a0
    test.csv: ea1dccd31666f938f0ae7632c69c95c6
    train.csv: 48042478b2d9a8f36d614589b7ee86e4
  private:
    test.csv: 34f67932a2c9f49169cdccf5e7bbc57f
  assets:
    description.md: c2cc3682177d64f12e3c4d651389d7d6ef50852eaf97ccbcee55f62ebe957f53
    description_obfuscated.md: bf215af4e76dc79efe67db4357332ac310070a794ea9089d0d0530a66122fbb2
    kernels.txt: 6badf676708cf796248ee0317c0a0110b85a1716fe30287b9610cd96654df4e1
    leaderboard.csv: a987a36d3cfd003127da6be32a9050cb435f65844f1bb7c0797d51a3b26c596f
