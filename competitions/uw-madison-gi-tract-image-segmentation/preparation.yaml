preparation:
  read: train.csv
  split: {test_size: 0.1, seed: 42}
  tables:
    public/train.csv: {rows: train, columns: [id, class, segmentation]}
    public/test.csv: {columns: [id, class]}
    public/sample_submission.csv: {columns: [id, class], set: {predicted: 1 1 5 2}}
    private/test.csv:
      columns: [id, class, segmentation, image_width, image_height]
      rename: {segmentation: predicted}
  settings: {train_days: 4}
