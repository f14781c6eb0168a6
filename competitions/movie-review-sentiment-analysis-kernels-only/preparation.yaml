preparation:
  read: {path: train.tsv.zip!train.tsv, columns: [PhraseId, SentenceId, Phrase, Sentiment]}
  split: {test_size: 0.3, seed: 0}
  disjoint: [PhraseId]
  tables:
    public/train.tsv.zip!train.tsv: train
    public/test.tsv.zip!test.tsv: {drop: [Sentiment]}
    private/answers.csv: test
    public/sampleSubmission.csv: {columns: [PhraseId], set: {Sentiment: 2}}
