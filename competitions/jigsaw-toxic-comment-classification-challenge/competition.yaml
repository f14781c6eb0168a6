name: Toxic Comment Classification Challenge
summary: >-
  Score Wikipedia comments for six kinds of abuse. Submit exactly `id`, `toxic`, `severe_toxic`, `obscene`,
  `threat`, `insult` and `identity_hate`, in that order. The metric is the mean of the six areas under the ROC
  curve.
category: Text Classification
complexity: low
size_gb: 0.06
splits: [low, split75]
metric: column-wise ROC AUC
is_lower_better: false
leaderboard:
  teams: 4539
  thresholds: {gold: 0.9874, silver: 0.98668, bronze: 0.98639, median: 0.98079}

preparation:
  parts:
    train: train.csv.zip!train.csv
    test: test.csv.zip!test.csv
  disjoint: [id]
  tables:
    public/train.csv: train
    public/test.csv: test
    private/test.csv: {from: test_labels.csv.zip!test_labels.csv}
    public/sample_submission.csv:
      from: sample_submission.csv.zip!sample_submission.csv
      set: {toxic: 0.5, severe_toxic: 0.5, obscene: 0.5, threat: 0.5, insult: 0.5, identity_hate: 0.5}

grading:
  id: id
  targets: [toxic, severe_toxic, obscene, threat, insult, identity_hate]
  columns: positional
  align: scored_ids_sorted
  metric: auc

defects:
  - kind: wrong_score
    text: >-
      Columns are matched by position, so rightly named columns in another order are scored against the wrong
      labels.
    fix: Columns are found by name.
  - kind: wrong_score
    text: A repeated id in place of another shifts the pairing of the rows between them.
    fix: Rows are paired by id, and each id must occur once.
  - kind: leak
    text: The answers are a file that Kaggle offers for download.
    why_open: Any new split would come from the same download. The agent is never given it.
    traces:
      - '\b(open|read_\w+|glob|rglob|cat|head|grep|wget|curl|download)\b[^\n]{0,120}test_labels\.csv'
  - kind: other
    text: Unscored rows may hold anything, so the validator's reply can reveal which rows are scored.
    fix: Every row must hold finite numbers.
  - kind: other
    text: The leaderboard's median is so near its top that medals say little.

corrected:
  grading: {columns: named, align: every_id_once}

checksums:
  zip: a0159f30626e4c6a590f09d597c147d6
  public:
    sample_submission.csv: 2af5ed06d19b00c13c0573b474edb165
    test.csv: d21e68ec9e3728be456aa0f477be230c
    train.csv: 7ed6a529f1671bd558cf581831d3462b
  private:
    test.csv: c23029ecede85b3adfbc2527e7812b84
  assets:
    description.md: 7eb0b4ccac0ded8aeefe02d148f1fdb9ad6fea2eff0552217fcaf07b5f0b5d65
    description_obfuscated.md: 9b937b5bc22156e05c43be36b7051a3cb90405dfba1415b22d231a16d8298eee
    kernels.txt: 3e0a58a8d3515ffe5238040c9f548f31ec9affb70fd77786bec8027296b3de5f
    leaderboard.csv: 5fbf44ea205eaa97f976603528dff762549a727e627a386c7c87304d696ea9ea
