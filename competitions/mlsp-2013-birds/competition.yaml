name: MLSP 2013 Bird Classification Challenge
summary: >-
  Tell which of 19 bird species can be heard in ten-second recordings. Submit `Id`, 100 times the recording's
  number plus the species' number, and `Probability`, from 0 to 1. The metric is one area under the ROC curve
  over all rows.
category: Audio Classification
complexity: low
size_gb: 0.5851
splits: [low, split75, systemcard]
metric: auc-roc
is_lower_better: false
leaderboard:
  teams: 81
  thresholds: {gold: 0.93527, silver: 0.90038, bronze: 0.87372, median: 0.86572}
answers: private/answers.csv

preparation:
  split: {test_size: 0.2, seed: 0}
  real_rows: {answers: 1216}
  tables:
    public/essential_data/CVfolds_2.txt: folds
    public/essential_data/rec_id2filename.txt: names
    private/answers.csv: answers
    public/sample_submission.csv: {rows: answers, sort: Id, set: {Probability: 0}}
  files:
    mlsp_contest_dataset.zip!mlsp_contest_dataset/essential_data/species_list.txt: public/essential_data/
    mlsp_contest_dataset.zip!mlsp_contest_dataset/supplemental_data/segment_clusters.bmp:
      public/supplemental_data/
    mlsp_contest_dataset.zip!mlsp_contest_dataset/supplemental_data/segment_mosaic.bmp:
      public/supplemental_data/
  folders: [public/supplemental_data/segmentation_examples]

grading:
  id: Id
  targets: Probability
  range: [0, 1]
  metric: auc

defects:
  - kind: leak
    text: Hand-drawn segmentations of bird song are published for test recordings too.
    fix: Those of test recordings are left out.
    traces:
      - '(?i)segmentation_examples[^\n]{0,200}\btest'
      - '(?i)\btest[^\n]{0,200}segmentation_examples'
  - kind: other
    text: The official description shows a three-column submission, which is rejected.
  - kind: other
    text: The test set has 64 recordings, so scores are noisy.
  - kind: other
    text: The two files of segments have another file's header in place of their own first line.

checksums:
  zip: e3f07a83a78a5d270a40fb1f4e8753f6
  public:
    sample_submission.csv: 6c0430ab5959d2e718911c3bd7a26a2f
  private:
    answers.csv: f40c0692caff26ca8045b64109371144
  assets:
    description.md: 73e2510bd4f663e2bc448fa20c30e424bb805dab5b53121d6b2a810ccd12235c
    description_obfuscated.md: 60a657660851e7ee12588e028ed7007f5d14bf78f761da82e09494e876bdbd07
    kernels.txt: 99a63f8d64b78130969437eefed4bc25d7b32d16371f3001708290a7775e1dcb
    leaderboard.csv: 5372359ad885c57c801561dd676a3d0e2a5e70eed4c55051c28371ff06b8b430
