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
