name: The ICML 2013 Whale Challenge - Right Whale Redux
summary: >-
  Detect the calls of right whales in short underwater recordings. Submit `clip` (the file name) and
  `probability`, from 0 to 1. The metric is the area under the ROC curve.
category: Audio Classification
complexity: low
size_gb: 0.29314
splits: [low, split75]
metric: auc-roc
is_lower_better: false
leaderboard:
  teams: 129
  thresholds: {gold: 0.98961, silver: 0.95017, bronze: 0.90521, median: 0.86521}
sample_submission: public/sampleSubmission.csv

preparation:
  tables:
    private/test.csv: test
    public/sampleSubmission.csv: {set: {probability: 0}}
  media:
    - from: train2.zip!train2/{@name}
      train: public/train2.zip!train2/{clip}
      test: public/test2.zip!test2/{clip}
  folders: [public/train2.zip!train2, public/test2.zip!test2]
  settings: {train_days: 2, test_days: 2}

grading:
  id: clip
  targets: probability
  range: [0, 1]
  metric: auc

defects:
  - kind: other
    text: The official description gives more days of recordings than the prepared data has.
  - kind: other
    text: The clips' numbers are meant to follow time, but are sorted as text.

checksums:
  zip: 31d4fe71434eaa84fb0003374e6a30cc
  public:
    sampleSubmission.csv: 76160a892fbd2db6d847bd444f576cee
  private:
    test.csv: 199fdb3b74d7e1bc30fabc4fe4c66743
  assets:
    description.md: ca33f11018e50c789f153f8b66f936cec035de916cc22ed823654b0d946fba2b
    description_obfuscated.md: 0bb2dc5169abd3b43473dc986b1eadbb2cb71f90c1d1057dca9e6f8d14a0f0ee
    kernels.txt: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855
    leaderboard.csv: 3d3e561386606db8b4d3c943f8e16bcd1fd4315fafe7def8ea0a894e98f7d8d5
