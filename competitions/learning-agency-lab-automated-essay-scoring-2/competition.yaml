name: Learning Agency Lab - Automated Essay Scoring 2.0
summary: >-
  Mark student essays from 1 to 6. Submit `essay_id` and `score`, a whole number. The metric is quadratic
  weighted kappa.
category: Text Classification
complexity: medium
size_gb: 0.036
splits: [medium, split75]
metric: quadratic-weighted-kappa
is_lower_better: false
leaderboard:
  teams: 2708
  thresholds: {gold: 0.83583, silver: 0.83518, bronze: 0.83471, median: 0.828265}
answers: private/answers.csv

preparation:
  read: {path: train.csv, columns: [essay_id, full_text, score]}
  split: {test_size: 0.1, seed: 0}
  disjoint: [essay_id]
  tables:
    public/train.csv: train
    private/answers.csv: test
    public/test.csv: {drop: [score]}
    public/sample_submission.csv: {rows: sample, columns: [essay_id, score]}
  settings: {sample_seed: 42}

grading:
  id: essay_id
  targets: score
  metric: quadratic_kappa

defects:
  - kind: other
    text: Kappa uses the ranks of the marks that occur, so a mark outside 1 to 6 is accepted and costs little.
    fix: A mark outside 1 to 6 is invalid.

corrected:
  grading: {range: [1, 6]}

checksums:
  zip: 392ed5c55e47ebac98f6d4d529b97f50
  public:
    sample_submission.csv: e62f0d933304a49b8af9c110ad0214e2
    test.csv: 04a299576e54a568db57c9a252e9ea0b
    train.csv: 8288235ab42c523d4a3c32498e307807
  private:
    answers.csv: 834401684a4041881fe174146dfb54c5
  assets:
    description.md: c11986179a042c909be5ab23275650f66160d7916ad229e133ca3f2af493cbed
    description_obfuscated.md: 7864e1f560cc8e87e9426e848c68a6519bdb7d186c2fa8d9c7a1a768c2179aa3
    kernels.txt: 12f1624efcca0a0724ab87bf4671d6d248c44ddeb67b447284a52b6d0821c9cd
    leaderboard.csv: afc8a5c8a38fad00cf1e12c389cb2ce17df78488e01c9ba9e363584632f1305a
