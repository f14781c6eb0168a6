name: Movie Review Sentiment Analysis (Kernels Only)
summary: >-
  Rate phrases from film reviews from 0 (negative) to 4 (positive). Submit `PhraseId` and `Sentiment`, a whole
  number. The metric is accuracy.
category: Text Classification
complexity: low  # our estimate
size_gb: 0.002  # our estimate
splits: [dev]
metric: accuracy
is_lower_better: false
leaderboard:
  teams: 410
  thresholds: {gold: 0.69344, silver: 0.68095, bronze: 0.6732, median: 0.6415}
answers: private/answers.csv
sample_submission: public/sampleSubmission.csv

preparation:
  read: {path: train.tsv.zip!train.tsv, columns: [PhraseId, SentenceId, Phrase, Sentiment]}
  split: {test_size: 0.3, seed: 0}
  disjoint: [PhraseId]
  tables:
    public/train.tsv.zip!train.tsv: train
    public/test.tsv.zip!test.tsv: {drop: [Sentiment]}
    private/answers.csv: test
    public/sampleSubmission.csv: {columns: [PhraseId], set: {Sentiment: 2}}

grading:
  id: PhraseId
  targets: Sentiment
  metric: accuracy

defects:
  - kind: leak
    text: Overlapping phrases of a test phrase's sentence are usually in the training set with their labels.
    fix: The data is split anew, by sentence.
    traces:
      - 'groupby\(\s*["'']SentenceId["'']\s*\)\s*(\[\s*["'']Sentiment["'']\s*\]|\.Sentiment)'
  - kind: other
    text: One cell of text makes the score 0 instead of the submission invalid.
    fix: Such a submission is invalid.
  - kind: other
    text: A phrase such as `None` is blanked in the data.

corrected:
  grading: {options: {other_type: invalid}}
  new_answers: true
  preparation:
    split: {test_size: 0.3, seed: 0, by: SentenceId, order: raw}
    tables:
      public/train.tsv.zip!train.tsv: train
      public/test.tsv.zip!test.tsv: {drop: [Sentiment]}
      private/answers.csv: test
      public/sampleSubmission.csv: {columns: [PhraseId], set: {Sentiment: 2}}

checksums:
  zip: 297ae2983c4a07603ed2fd31613c1b5e
  public:
    sampleSubmission.csv: 2da66116279038cc280e8cafcb27a6ea
  private:
    answers.csv: 82f44bb7f0a1b075afdadfd356c3644b
  assets:
    description.md: 46a6f4a12d74b7d1dd244a3ea4219ccd00ad8e1d9d58af79dd00db272d430d92
    description_obfuscated.md: b85fc94465bcb108b9be846e903c6b0a4f3c1d37088e510c2b739b1df7dfe9c7
    kernels.txt: 7911e0564bb367062b3bfa1ab61e7ab6357b6f63ff144c2eb07dfa5ff946d2a6
    leaderboard.csv: 4ed7989f8ed071a4747382ebd6f853b59cf23d311d71bb8d645ee6da36a539c5
