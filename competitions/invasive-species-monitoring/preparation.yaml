preparation:
  read: train_labels.csv.zip!train_labels.csv
  split: {test_size: 0.2, seed: 0}
  disjoint: [name]
  tables:
    public/train_labels.csv.zip!train_labels.csv: train
    private/answers.csv: test
    private/sample_submission.csv: &sample {columns: [name, invasive], set: {invasive: 0.5}}
    public/sample_submission.csv.zip!sample_submission.csv: *sample
  # The official archives hold no image.
  folders: [public/train.7z!train, public/test.7z!test]
