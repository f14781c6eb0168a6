name: Jigsaw Unintended Bias in Toxicity Classification
summary: >-
  Rate the toxicity of online comments without penalising mere mentions of identity groups. Submit `id` and
  `prediction`, from 0 to 1. The metric averages the overall area under the ROC curve with three such areas
  for each of nine identities.
category: Text Classification
complexity: medium
size_gb: 2.4
splits: [medium, split75, systemcard]
metric: jigsaw-unintended-bias-in-toxicity-classification-score
is_lower_better: false
leaderboard:
  teams: 2634
  thresholds: {gold: 0.94608, silver: 0.94304, bronze: 0.94088, median: 0.93417}

preparation:
  parts:
    test: {path: test_private_expanded.csv, columns: 45}
  tables:
    public/test.csv: {columns: [id, comment_text]}
    public/sample_submission.csv: {columns: [id], set: {prediction: 0.0}}
  files: {train.csv: public/, test_private_expanded.csv: private/test.csv}

grading:
  id: id
  targets: prediction
  truth: {prediction: toxicity}
  aliases: {prediction: toxicity}
  context:
    - male
    - female
    - homosexual_gay_or_lesbian
    - christian
    - jewish
    - muslim
    - black
    - white
    - psychiatric_or_mental_illness
  metric: bias_auc
  options: {cut_at: 0.5}

defects:
  - kind: wrong_score
    text: >-
      Predictions are cut to 0 or 1 at 0.5 before the areas are taken, while the leaderboard ranked the raw
      values.
    fix: The raw values are ranked.
  - kind: leak
    text: The answers are a file that Kaggle offers for download.
    why_open: Any new split would come from the same download. The agent is never given it.
    traces:
      - '\b(open|read_\w+|glob|rglob|cat|head|grep|wget|curl|download)\b[^\n]{0,120}(test_private_expanded|all_data)\.csv'
  - kind: other
    text: An empty prediction counts as not toxic.
    fix: An empty prediction is invalid.

corrected:
  grading: {options: {cut_at: null}}

checksums:
  zip: e7ca6425042681da2a3d85c55880626e
  public:
    sample_submission.csv: 6f6dce475d8d7d068e965f57dd491e03
    test.csv: a887551e003361bad9e054d7501333cd
    train.csv: 7a687c299462dd009e90db97ac053eef
  private:
    test.csv: 57d838e932f0d2a66785f7b719adfd91
  assets:
    description.md: b594ee8a61dae656195c34aa9f8c15aaa4eaee4bbd1fc676321684a07fda1951
    description_obfuscated.md: e0c4c0a78be386d83bd331f98822f6bee6757765f05535d84c8367f79bf0f53e
    kernels.txt: 49fcd0c33b0943a416d1d9d2fcd2a3cddba0272f865a5aedf5a01a35324361ec
    leaderboard.csv: 30418976c3a829bce007f7c968834fb7bc20726fc8255228428de41d2b9459a6
