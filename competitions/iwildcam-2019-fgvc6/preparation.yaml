preparation:
  read: train.csv
  split: {test_size: 0.1, seed: 8, by: location, order: raw}
  disjoint: [id]
  tables:
    public/train.csv: train
    private/test.csv: test
    public/test.csv: {drop: [category_id]}
    private/answers.csv: {columns: [id, category_id], rename: {id: Id, category_id: Category}}
    public/sample_submission.csv: {columns: [id], rename: {id: Id}, set: {Category: 0}, index: true}
  media:
    - {from: "train_images.zip!{id}.jpg", train: public/train_images.zip!, test: public/test_images.zip!}
