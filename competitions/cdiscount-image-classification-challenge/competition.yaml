name: Cdiscount’s Image Classification Challenge
summary: >-
  Assign shop products to their category from one to four pictures each. Submit `_id` and `category_id`, a
  whole number. The metric is accuracy.
category: Image Classification
complexity: medium
size_gb: 78.12
splits: [medium, split75]
metric: accuracy
is_lower_better: false
leaderboard:
  teams: 627
  thresholds: {gold: 0.77604, silver: 0.73526, bronze: 0.70898, median: 0.44055}
answers: private/answers.csv

preparation:
  split: {test_size: 0.1, seed: 0}
  disjoint: [_id]
  tables:
    private/answers.csv: {sort: _id}
    public/sample_submission.csv: {sort: _id, set: {category_id: 1000010653}}
  files: {category_names.csv: public/}
  settings: {example_products: 100}

grading:
  id: _id
  targets: category_id
  metric: accuracy

defects:
  - kind: other
    text: One cell of text makes the score 0 instead of the submission invalid.
    fix: Such a submission is invalid.
  - kind: other
    text: The sponsor withdrew the data after the competition, so the download may fail.

corrected:
  grading: {options: {other_type: invalid}}

checksums:
  zip: dce8429382191257a67421fd3914e257
  public:
    category_names.csv: f3942c134e6010e531709f56fcf63ce4
    sample_submission.csv: 386d237e1e17a667040d9a8a8e753371
    test.bson: b2b39dbcd5e04c1c27aea258e103e1a4
    train.bson: af1df955ac1abfab0b9c3fa5ad732760
    train_example.bson: e715bde1bc797b076f21349674898e4d
  private:
    answers.csv: 40700f1566c1be9eda129ec310ce6fe8
  assets:
    description.md: b6e9867bc21c9993bef59323d475d20eb0cc7dad548b865fd5bb0d74f810d173
    description_obfuscated.md: 975a26e328e8f094bb0ee3a2985fcd98ba3b46e910229bedb917e4f208dc4f74
    kernels.txt: 5e65ca66fa7db89d609d65abca82c204188df38df4f2833e1d96c4625a2c8069
    leaderboard.csv: c4fc781bea0566fa5e73ba3bd9747a782da24caaf970c691e0fd634c29f20d22
