preparation:
  read: {path: train.csv, columns: [Image, Id]}
  split: {test_size: 0.1, seed: 0}
  tables:
    public/train.csv: train
    private/test.csv: test
    public/sample_submission.csv: {set: {Id: new_whale w_1287fbc w_98baff9 w_7554f44 w_1eafe46}}
  media:
    - {from: "train/{Image}", train: public/train/, test: public/test/}
