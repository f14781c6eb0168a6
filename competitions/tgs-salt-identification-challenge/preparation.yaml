preparation:
  read: competition_data.zip!competition_data/train.csv
  split: {test_size: 0.25, seed: 0}
  disjoint: [id]
  tables:
    public/train.csv: {rows: train, sort: id}
    private/test.csv: {sort: id}
    public/sample_submission.csv: {sort: id, columns: [id, rle_mask], set: {rle_mask: 1 1}}
    public/depths.csv: {from: depths.csv, rows: train, match: id, sort: id}
  media:
    - from: competition_data.zip!competition_data/train/images/{id}.png
      train: public/train/images/
      test: public/test/images/
    - from: competition_data.zip!competition_data/train/masks/{id}.png
      train: public/train/masks/
