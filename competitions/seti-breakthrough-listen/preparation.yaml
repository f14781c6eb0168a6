preparation:
  read: {path: train_labels.csv, types: {id: str}}
  split: {test_size: 0.1, seed: 0}
  disjoint: [id]
  tables:
    public/train_labels.csv: train
    private/test.csv: test
    public/sample_submission.csv: {columns: [id, target], set: {target: 0.5}}
  media:
    - from: train/{id[0]}/{id}.npy
      train: public/train/{id[0]}/
      test: public/test/{id[0]}/
  files: {old_leaky_data: public/}
