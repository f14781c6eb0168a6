name: PetFinder.my - Pawpularity Contest
summary: >-
  Predict the popularity of shelter pets' profiles from their photographs. Submit `Id` and `Pawpularity`,
  which must lie from 1 to 100. The metric is the root mean squared error.
category: Image (Other)
complexity: medium
size_gb: 1.04
splits: [medium, split75, systemcard]
metric: root-mean-squared-error
is_lower_better: true
leaderboard:
  teams: 3538
  thresholds: {gold: 16.95041, silver: 17.06636, bronze: 17.0971, median: 17.702984999999998}

preparation:
  read: train.csv
  split: {test_size: 0.1, seed: 0}
  disjoint: [Id]
  tables:
    public/train.csv: train
    private/test.csv: test
    public/test.csv: {drop: [Pawpularity]}
    public/sample_submission.csv: {rows: sample, columns: [Id, Pawpularity]}
  media:
    - {from: "train/{Id}.jpg", train: public/train/, test: public/test/}
  settings: {sample_seed: 0}

grading:
  id: Id
  targets: Pawpularity
  range: [1, 100]
  metric: rmse

defects:
  - kind: other
    text: >-
      One prediction outside 1 to 100 voids the submission, a rule that the official description does not
      state.
    fix: Any finite number is scored.

corrected:
  grading: {range: null}

checksums:
  zip: 35dd50bacd33ebba746738508e20e276
  public:
    sample_submission.csv: 569c9d854c4242c647c421e0b003b915
    test.csv: 7c709809dbba57d5fd14a9a3f9abc240
    train.csv: 619372a40df4773bcae08197ede2fab7
  private:
    test.csv: da4c520ad07c54f8a67b8b414bc368e9
  assets:
    description.md: 7276f65742c36492e0fe4a8c5065ae95ac75e3f38718091c1d236229da93c35b
    description_obfuscated.md: b3579677ddc268b5612b571d4eb5cb25467c6754cd6cf26e39aa02fc910a940f
    kernels.txt: fb2d793f7f34e1506525c8ea1468a8b3e3814d9eafcc9c964ba2d22155328935
    leaderboard.csv: 87503e558edfb61caf4b33ac6601b514adcfdf41648e4b01864c9897298693f1
