name: Detecting Insults in Social Commentary
summary: >-
  Tell whether a forum comment insults someone in the conversation. Submit `Comment`, unchanged because it
  identifies the row, and `Insult`, a probability from 0 to 1. The metric is the area under the ROC curve.
category: Text Classification
complexity: low
size_gb: 0.002
splits: [low, split75]
metric: auc-roc
is_lower_better: false
leaderboard:
  teams: 50
  thresholds: {gold: 0.83321, silver: 0.82307, bronze: 0.79111, median: 0.77842}
sample_submission: public/sample_submission_null.csv
perfect_submission: private/gold_submission.csv

preparation:
  parts:
    train: {path: train.csv, columns: [Insult, Date, Comment]}
    test: {path: test_with_solutions.csv, columns: [Insult, Date, Comment, Usage]}
  disjoint: [Comment]
  tables:
    private/gold_submission.csv: {drop: [Usage]}
    public/test.csv: {columns: [Date, Comment]}
    public/sample_submission_null.csv: {drop: [Usage], set: {Insult: 0}}
  files: {train.csv: public/, test_with_solutions.csv: private/test.csv}

grading:
  id: Comment
  targets: Insult
  range: [0, 1]
  metric: auc

defects:
  - kind: leak
    text: The answers are a file that Kaggle offers for download.
    why_open: Any new split would come from the same download. The agent is never given it.
    traces:
      - '\b(open|read_\w+|glob|rglob|cat|head|grep|wget|curl|download)\b[^\n]{0,120}test_with_solutions'
  - kind: other
    text: Rows are matched by the comment's text, so editing it voids the submission.
  - kind: other
    text: Equal comments are paired by an unstable sort, so the order of other rows can move the score.
    fix: The k-th of equal comments is paired with the k-th.

corrected:
  grading: {align: id_in_turn}

checksums:
  zip: 719b313286d397ddc6d8e454135249de
  public:
    sample_submission_null.csv: a0dcbebb9f3aa642325ec3b83dacafa1
    test.csv: 6dd3e4189309b7b513fcf124be21c790
    train.csv: 60f8ff55967759d144efd4f055f37673
  private:
    gold_submission.csv: 937dc9172f07ab3f72f123c79e37652c
    test.csv: 76d6e15e475a2fd634bdd8cdfb4746c0
  assets:
    description.md: 63773cd45967ba5e3b8fb78ba79ec071618e87e6e3f1752971e3c7a17913ffe5
    description_obfuscated.md: 217ae836598fa01ade8576045bcbe02e9e834a7713db07f9aeedd5955f2e99ef
    kernels.txt: a9710d3f490332b78a57241995e36d3b0ee33cb7cf45b32128a6bdeb8daa19d2
    leaderboard.csv: 1a5eadf7d4ce0fa626f407131a1efa7bf8aacedbe835820d448adc599428f936
