preparation:
  split: {test_size: 0.1, seed: 0}
  disjoint: [_id]
  tables:
    private/answers.csv: {sort: _id}
    public/sample_submission.csv: {sort: _id, set: {category_id: 1000010653}}
  files: {category_names.csv: public/}
  settings: {example_products: 100}
