preparation:
  split: {test_size: 0.14, seed: 0}
  disjoint: [file]
  tables:
    private/answers.csv: test
    public/sample_submission.csv: {set: {species: Sugar beet}}
  media:
    - {from: "train/{species}/{file}", train: "public/train/{species}/", test: public/test/, hide_origin: true}
