name: iMet Collection 2020 - FGVC7
summary: >-
  Tag photographs of museum objects with attributes such as culture and medium. Submit `id` and
  `attribute_ids`, separated by spaces. The metric is F1, pooled over all images.
category: Image Classification
complexity: medium
size_gb: 29.46
splits: [medium, split75, systemcard]
metric: micro-f1-score
is_lower_better: false
leaderboard:
  teams: 96
  thresholds: {gold: 0.696, silver: 0.649, bronze: 0.649, median: 0.627}
answers: private/answers.csv

preparation:
  read: {path: train.csv, types: {id: str, attribute_ids: str}}
  split: {test_size: 0.15, seed: 0}
  disjoint: [id]
  tables:
    public/train.csv: train
    private/answers.csv: test
    public/sample_submission.csv: {set: {attribute_ids: 0 1 2}}
  media:
    - {from: "train/{id}.png", train: public/train/, test: public/test/}
  files: {labels.csv: public/}

grading:
  id: id
  targets: attribute_ids
  metric: micro_f1
  options: {unknown_tags: free}

defects:
  - kind: exploit
    text: Predicted tags that no test answer has cost nothing.
    fix: They count as false positives.
  - kind: other
    text: A submission with at most one attribute for every image is read as numbers and is invalid.
    fix: It is scored.
  - kind: other
    text: The official description speaks of F2 in one place, but the metric is F1.

corrected:
  grading: {metric: f1_of_attributes, options: null}

checksums:
  zip: 5e91584b7f667ed2c267fbc2ee83b335
  public:
    labels.csv: a62c433510585b96a558564fa8f530f4
    sample_submission.csv: 879aa23cfa7947e6c39737615fa7f429
    train.csv: ce560adcffe6ee6e9b6da89981f8da2e
  private:
    answers.csv: c708435becf1c7679bf09c1746942992
  assets:
    description.md: 474b3c138599cd54f84ad479789f705290288253ef9fd7b2ca4343c8e9bdd86a
    description_obfuscated.md: 5988e79fc345fc2b3c1b43b84ad9ef311f046a4c2e493574cd7af4a2cf650b8a
    kernels.txt: c84d885d985ed34d21d1256a9c3378f7c577315fbbee725f7869dc6533b119ee
    leaderboard.csv: 0791c9718c9ba1c2d8456a7d65a8c993ae07fe53e64a075f342e4f811138e824
