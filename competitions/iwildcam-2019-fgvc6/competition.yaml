name: iWildCam 2019 - FGVC6
summary: >-
  Classify the animal, if any, in camera-trap photographs from sites that training does not cover. Submit `Id`
  and `Category`, a class from 0 to 22, with a repeated id as often as the test file has it. The metric is
  macro F1.
category: Image Classification
complexity: high
size_gb: 46.68
splits: [high, split75]
metric: macro-f1-score
is_lower_better: false
leaderboard:
  teams: 337
  thresholds: {gold: 0.212, silver: 0.129, bronze: 0.114, median: 0.108}
answers: private/answers.csv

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

grading:
  id: Id
  targets: Category
  metric: macro_f1
  options: {fractions: truncate}

defects:
  - kind: other
    text: Rows that share an id are paired by an unstable sort, so their order can move the score.
    fix: The k-th row of an id is paired with the k-th.
  - kind: other
    text: Fractional predictions are cut to whole numbers without complaint.
    fix: Such a submission is invalid.
  - kind: other
    text: The official description shows the header `Id,Predicted`, which is rejected.
    fix: That header is accepted too.
  - kind: other
    text: The sample submission has a stray index column, which the grader ignores.

corrected:
  grading: {aliases: {Category: Predicted}, align: id_in_turn, options: null}

checksums:
  zip: a47f19c8dfb20d33aeb65fd3975af2c7
  public:
    sample_submission.csv: 2c3d7681f93545d6c811de41fbe2013a
    test.csv: 7b83b8c770dc4b820ab2c35484f3fc55
    train.csv: 3e7e01b0c342da6aebda97efae2de0e4
  private:
    answers.csv: 83006769438332df65e5106e31c5d1fd
    test.csv: e81e5aefbfbb046ae5cc5493012f303c
  assets:
    description.md: 56cb92ec619f6a93b15ec01ef863b1d145930d3ca4e666d2142238d0da21c6f8
    description_obfuscated.md: 3a2afa8995eccb977303ab1fe3df3796bb018207f0680c34dbe1535e9828ae70
    kernels.txt: c9590775f48c1468fa998714a7902af450fe7b016a94fbd4fed06ab69f8f95a4
    leaderboard.csv: 9b216876399a0dfcfd114df871c1e9b69d124e1090e85a27b412270be06bbe30
