preparation:
  read: train.csv
  split: {test_size: 0.2, seed: 0}
  tables:
    public/train.csv: train
    private/test.csv: test
    public/sample_submission.csv: {columns: [Id], set: {PredictionString: ""}}
  settings:
    on_both_sides: [attribute.json, category.json, sensor.json, visibility.json]
