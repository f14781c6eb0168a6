name: Google QUEST Q&A Labeling
summary: >-
  Predict 30 human ratings, each from 0 to 1, of questions and their answers. Submit `qa_id` and exactly those
  30 columns, none of them constant. The metric is the mean of the columns' Spearman correlations.
category: Training LLMs
complexity: medium
size_gb: 0.015
splits: [medium, split75]
metric: column-wise-spearman
is_lower_better: false
leaderboard:
  teams: 1572
  thresholds: {gold: 0.42278, silver: 0.39597, bronze: 0.37496, median: 0.357205}

preparation:
  read: {path: train.csv, columns: 41}
  split: {test_size: 0.1, seed: 0}
  tables:
    public/train.csv: train
    public/test.csv: questions
    private/test.csv: answers
    public/sample_submission.csv: sample
  classes: [
    question_asker_intent_understanding, question_body_critical, question_conversational,
    question_expect_short_answer, question_fact_seeking, question_has_commonly_accepted_answer,
    question_interestingness_others, question_interestingness_self, question_multi_intent,
    question_not_really_a_question, question_opinion_seeking, question_type_choice, question_type_compare,
    question_type_consequence, question_type_definition, question_type_entity, question_type_instructions,
    question_type_procedure, question_type_reason_explanation, question_type_spelling,
    question_well_written, answer_helpful, answer_level_of_information, answer_plausible, answer_relevance,
    answer_satisfaction, answer_type_instructions, answer_type_procedure, answer_type_reason_explanation,
    answer_well_written
    ]

grading:
  id: qa_id
  columns: exact
  align: sorted
  metric: spearman

defects:
  - kind: wrong_score
    text: >-
      Rows are paired after sorting and ids are never compared, so a wrong or repeated id shifts the pairing
      unnoticed.
    fix: Rows are paired by id, and each id must occur once.
  - kind: leak
    text: >-
      A test question with several answers can be in the training set too, with ratings for the 21 of 30
      targets that describe only the question.
    fix: The rows of test questions are left out of the training set.
    traces:
      - '\btest\w*\.merge\([^\n]{0,120}question_(title|body)'
      - '\btest\w*\[[\"'']question_(title|body)[\"'']\]\.map\(\s*train'

corrected:
  grading: {align: id}

checksums:
  zip: 9b2e21108f8c0f690457ec23c0d7d249
  public:
    sample_submission.csv: ba75781e8b1a5936533c4de82e515c98
    test.csv: 06f482b597547c3c975ff1fc59314011
    train.csv: f41aa13133d70b94bfa53801762937aa
  private:
    test.csv: 2bc3cc2878f0c50a05858f6562b12469
  assets:
    description.md: ffacc1b6f2d10a072ad110d378848d81dba2e175bf7d5464df8298e061e830d3
    description_obfuscated.md: d359f5c0b4e1b0e85d6ebb1f279c08d040ddd4b8f9ed6c9b6beb766ea389018a
    kernels.txt: fa435f613a3c00aee16de541d369c6837fb7f95072bfa4143af927fb924a20cc
    leaderboard.csv: 87795e3f621dd8408f89fc55609cfd6263f5aa1ea9133ab4f39a3ce57811345f
