name: ALASKA2 Image Steganalysis
summary: >-
  Detect JPEG images in which a message has been hidden. Submit `Id` (the file name) and `Label`, higher for
  images more likely to be altered. The metric is the area under the ROC curve, with true positive rates below
  0.4 weighted twice.
category: Image Classification
complexity: medium
size_gb: 32.27
splits: [medium, split75]
metric: weighted-auroc
is_lower_better: false
leaderboard:
  teams: 1095
  thresholds: {gold: 0.928, silver: 0.921, bronze: 0.915, median: 0.904}

preparation:
  split: {test_size: 5000, seed: 42}
  tables:
    private/test.csv: test
    public/sample_submission.csv: {set: {Label: 0}}
  media:
    - {from: "{@source}", test: "public/Test/{Id}", hide_origin: true}
  settings: {draw_seed: 0, methods: [JMiPOD, JUNIWARD, UERD]}

grading:
  id: Id
  targets: Label
  metric: weighted_auc

defects:
  - kind: leak
    text: The test labels are drawn from a published seed, so they can be computed without the images.
    fix: The test files get new ids, in the order of the hashes of their content.
    traces:
      - '(random\.seed|Random)\(\s*0\s*\)[\s\S]{0,400}shuffle\([\s\S]{0,400}choice\(\s*[\[(]\s*(0\s*,\s*1|False\s*,\s*True|True\s*,\s*False)\s*[\])]'
  - kind: other
    text: The official description speaks of 75,000 training images of each kind, where there are 70,000.

corrected:
  new_answers: true
  preparation:
    by_content:
      column: Id
      id: "{number:05}.jpg"
      start: 10001
      files: ["public/Test/{id}"]

checksums:
  zip: 774e19a747b3d48d742334b9021c9915
  public:
    sample_submission.csv: f4623502821bbd1399ecc8f5d66fc243
  private:
    test.csv: f90b06076f750fb56ae35c3df715ada1
  assets:
    description.md: edccedf01290c15739135805c1a84ac88f2df2df98e2f4cebf6bc691740cbfa1
    description_obfuscated.md: 350e8ca0005723c4ca33dcb6265fd0fa4b95beaf0d75a82e493382e5e9e8b3d2
    kernels.txt: c5b31e15bf40f3171eaf093c8494c2aa7d38ca0f276641cb00626d752e3e9df5
    leaderboard.csv: 2b434df9cff58efc89099f6bd66fa87c81711337bf50e089de9ad3209e058cac
