name: iWildCam 2020 - FGVC7
summary: >-
  Classify the species, if any, in camera-trap photographs from sites that training does not cover. Submit
  `Id` and `Category`, a class number. The metric is accuracy.
category: Image Classification
complexity: medium
size_gb: 118.59
splits: [medium, split75]
metric: accuracy
is_lower_better: false
leaderboard:
  teams: 122
  thresholds: {gold: 0.778, silver: 0.688, bronze: 0.594, median: 0.524}
answers: private/answers.csv

preparation:
  split: {test_size: 0.22, seed: 0}
  disjoint: [id]
  tables:
    private/answers.csv: answers
    public/sample_submission.csv: sample
  media:
    - {from: "train/{id}.jpg", train: public/train/, test: public/test/}
  files: {iwildcam2020_megadetector_results.json: public/}
  settings: {sample_seed: 0, sample_categories: 676}

grading:
  id: Id
  targets: Category
  metric: accuracy

defects:
  - kind: leak
    text: >-
      Any class totals in the public category records include the test images, which gives away the test set's
      class counts.
    fix: The category records keep only `id` and `name`.
    traces:
      - 'categories[^\n]{0,120}\[\s*["'']count["'']\s*\]'
      - '\[\s*["'']count["'']\s*\][^\n]{0,120}categories'
  - kind: other
    text: One cell of text makes the score 0 instead of the submission invalid.
    fix: Such a submission is invalid.
  - kind: other
    text: The official description shows the header `Id,Predicted`, which is rejected.
    fix: That header is accepted too.
  - kind: other
    text: The test set has about 28% of the images, where 22% were meant.

corrected:
  grading: {aliases: {Category: Predicted}, options: {other_type: invalid}}
  preparation:
    tables:
      # The official rows follow the annotations, whose order could tell of their classes.
      public/sample_submission.csv: {from: public/sample_submission.csv, sort: Id}

checksums:
  zip: 904c5f3195cc47eae83d4334ad9c20e6
  public:
    iwildcam2020_megadetector_results.json: 1b9ece07ab63b920bf8a9ae8f05bd38c
    iwildcam2020_test_information.json: 88143d613e565e6ce875c222b9d49ebc
    iwildcam2020_train_annotations.json: d67abd02833d86fcf7f08e5655c34cae
    sample_submission.csv: 0b664574b369e81790f7f092fbb8ae11
  private:
    answers.csv: 88adac005790552cbd7530e14c88525a
  assets:
    description.md: 124b9b8b5ff6ffcd370360c4a9d3e55e80ea2a620293cb253bc021e21fd51370
    description_obfuscated.md: c3143ca4bf8b37bc3105114634a1dbd599f352b50fa17237594db35717dcc352
    kernels.txt: 6387d310aad85a3ccb527e39644c5e6303b48ba0957f2f392a4258b6d4d8ad85
    leaderboard.csv: 919603c1a3bf75eafc7c2bbf88fd0a91f686ce5f6ea584255931dc3e3ac37224
