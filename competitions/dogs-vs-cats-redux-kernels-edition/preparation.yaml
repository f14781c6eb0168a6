preparation:
  split: {test_size: 0.1, seed: 0}
  renumber: {column: id, start: 1}
  tables:
    private/answers.csv: {columns: [id, label]}
    public/sample_submission.csv: {columns: [id], set: {label: 0.5}}
  media:
    - from: train.zip!train/{@id}
      train: public/train/{animal}.{number}.jpg
      test: public/test/{id}.jpg
      hide_origin: true
    - from: train.zip!train/{@id}
      train: public/train.zip!{animal}.{number}.jpg
      test: public/test.zip!{id}.jpg
