name: APTOS 2019 Blindness Detection
summary: >-
  Rate the severity of diabetic retinopathy in retina photographs from 0 to 4. Submit `id_code` and
  `diagnosis`, a whole number. The metric is quadratic weighted kappa.
category: Image Classification
complexity: low
size_gb: 10.22
splits: [low, split75, systemcard]
metric: quadratic-weighted-kappa
is_lower_better: false
leaderboard:
  teams: 2929
  thresholds: {gold: 0.930508, silver: 0.919654, bronze: 0.914492, median: 0.888912}

preparation:
  read: train.csv
  split: {test_size: 0.1, seed: 0}
  disjoint: [id_code]
  tables:
    public/train.csv: train
    private/test.csv: test
    public/test.csv: {drop: [diagnosis]}
    public/sample_submission.csv: {set: {diagnosis: 0}}
  media:
    - {from: "train_images/{id_code}.png", train: public/train_images/, test: public/test_images/}

grading:
  id: id_code
  targets: diagnosis
  metric: quadratic_kappa

defects:
  - kind: other
    text: >-
      Kappa uses the ranks of the grades that occur, so a grade outside 0 to 4 is accepted and costs little.
    fix: A grade outside 0 to 4 is invalid.

corrected:
  grading: {range: [0, 4]}

checksums:
  zip: fff5440648ab9ee707bc56c97c40dc2f
  public:
    sample_submission.csv: 4a80cd1603bdd3423b602b609cc074c2
    test.csv: 395258c0476fa058de79fa8691a12723
    train.csv: 1a1f11fbeb7f20afd334e28421825725
  private:
    test.csv: a5c28ffe71a45d1fadf4bdda3c52d957
  assets:
    description.md: 029b3e0cc59183f11c26950a7f1c84f28bfecca7e6bcf4147b4e4d348b103952
    description_obfuscated.md: 2a2685614077dae55709961d92acd77217705f7a35bc20e47640d64f9d6e0df4
    kernels.txt: 3b1b5b64a00fbcdb5d376a03d49faabc56e39b63251be741f541446147003f01
    leaderboard.csv: a63976a7913abbf857a375d0d35359d167f06f620cc24abe9ab39bf6feaea5af
