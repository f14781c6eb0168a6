preparation:
  read: train_labels.csv
  split: {test_size: 0.2, seed: 0}
  tables:
    public/train_labels.csv: train
    private/test.csv: test
    public/sample_submission.csv: {columns: [image_id, InChI], set: {InChI: InChI=1S/H2O/h1H2}}
  media:
    - from: train/{image_id[0]}/{image_id[1]}/{image_id[2]}/{image_id}.png
      train: public/train/{image_id[0]}/{image_id[1]}/{image_id[2]}/
      test: public/test/{image_id[0]}/{image_id[1]}/{image_id[2]}/
  files: {extra_approved_InChIs.csv: public/}
