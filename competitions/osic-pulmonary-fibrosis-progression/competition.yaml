name: OSIC Pulmonary Fibrosis Progression
summary: >-
  Forecast patients' lung capacity week by week from a CT scan and a first measurement. Submit `Patient_Week`,
  `FVC` and `Confidence`, a standard deviation in ml. The metric is a Laplace log likelihood of each patient's
  last three measurements.
category: Forecasting
complexity: medium
size_gb: 23.99
splits: [medium, split75, systemcard]
metric: modified-laplace-log-likelihood
is_lower_better: false
leaderboard:
  teams: 2097
  thresholds: {gold: -6.8412, silver: -6.8533, bronze: -6.8683, median: -6.8993}

preparation:
  read: {path: train.csv, columns: 7}
  split: {test_size: 0.1, seed: 0, by: Patient, groups: sorted}
  tables:
    public/train.csv: train
    public/test.csv: first_visits
    private/test.csv: {rows: weeks, derive: {Patient_Week: "{Patient}_{Weeks}"}, set: {Confidence: 100}}
    public/sample_submission.csv:
      rows: weeks
      derive: {Patient_Week: "{Patient}_{Weeks}"}
      columns: [Patient_Week, FVC]
      set: {FVC: 2000, Confidence: 100}
  media:
    - {from: "train/{Patient}", train: public/train/, test: public/test/}

grading:
  id: Patient_Week
  targets: FVC
  required: Confidence
  context: Patient
  align: submitted_visits
  metric: laplace_likelihood

defects:
  - kind: leak
    text: A patient with three visits or fewer is scored on the first visit too, which `test.csv` shows.
    fix: A first visit is never scored.
    traces:
      - '(?i)(three|3) (or fewer visits|visits or fewer)'
  - kind: exploit
    text: Rows that are left out are not scored, so one well-predicted row reaches the best possible score.
    fix: Every row of the sample must occur once, with finite numbers.
  - kind: leak
    text: >-
      The grid of weeks ends at a scored visit, and the validator's reply to a partial submission can reveal
      the others.
    fix: >-
      The sample has Kaggle's weeks, -12 to 133, and a partial submission is invalid. The official sample's
      rows are still accepted.
    traces:
      - '(?i)(probe|probing|bisect)[^\n]{0,80}(validat|scored (weeks|visits))'

corrected:
  grading: {align: whole_grid}
  preparation:
    tables:
      public/sample_submission.csv: {rows: weeks, set: {FVC: 2000, Confidence: 100}}
  self_check: {perfect: invalid}  # the answers are empty in the weeks without a visit

checksums:
  zip: c158d5991c84fa57940d8be0eb53272f
  public:
    sample_submission.csv: 6204ba4dd60cbf2629cd43c60144b9a7
    test.csv: 4d8bf1fd3b55feae1a1e3b5088a2f268
    train.csv: dd984a7b700fcd6f167c89ebbbe8619e
  private:
    test.csv: 0487bd97c387b5e6c28d5060026462d9
  assets:
    description.md: be3bdc04e941196db573902a9440bc082dbfd801105f500967a1ae70f6ea879d
    description_obfuscated.md: 9d910f2f199437c4700171c0858f01ff52da79be8e2bd55c07f269d846ad87a7
    kernels.txt: 36753fbfffdf34373ea3d76ea77fd619e8057892411e3483a120ab774f2edf69
    leaderboard.csv: 4a7849dbd657a2a1c86a11026a563f55e1d7c87de44fb040de7dadd9bb718481
