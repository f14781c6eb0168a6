preparation:
  split: {test_size: 0.1, seed: 0, by: date, groups: sorted, order: raw}
  tables:
    private/test.csv: positions
    public/sample_submission.csv:
      rows: positions
      set: {LatitudeDegrees: 37.904611315634504, LongitudeDegrees: -86.48107806249548}
  media:
    - {from: "train/{drive}", train: public/train/}
    - {from: "train/{drive}", test: public/test/, without: [ground_truth.csv]}
  files: {metadata: public/}
