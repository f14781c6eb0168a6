name: Denoising Dirty Documents
summary: >-
  Clean stains and creases from scanned pages of text. Submit one row for each pixel, with `id` as
  `image_row_column` counted from 1 and `value` from 0 (black) to 1 (white). The metric is the root mean
  squared error.
category: Image to Image
complexity: low
size_gb: 0.06
splits: [low, split75]
metric: root_mean_squared_error
is_lower_better: true
leaderboard:
  teams: 162
  thresholds: {gold: 0.01794, silver: 0.02609, bronze: 0.04517, median: 0.07325}
answers: private/answers.csv
sample_submission: public/sampleSubmission.csv

preparation:
  split: {test_size: 0.2, seed: 0}
  tables:
    private/answers.csv: test
    public/sampleSubmission.csv: {set: {value: 1}}

grading:
  id: id
  targets: value
  metric: rmse

defects:
  - kind: other
    text: Values on another scale, such as 0 to 255, are scored without complaint.

checksums:
  zip: bc31eea6ff37861abe7d1c9e3411ac1f
  public:
    sampleSubmission.csv: b9ae2607ee98bd6b9903de500a53bf90
  private:
    answers.csv: 5701cc4b5e1d59aedbb6aea4434d093a
  assets:
    description.md: 13082763ab3efc7e7b7702c8b0b83758ee897e0d51dc43758e405416644d5845
    description_obfuscated.md: 961af02cb099d4bb6e303719889c8043ef4437285977ee46a201eeac5bf7470c
    kernels.txt: 6b85a67dedd34f45a9832811d0dca2a9246e697ca4a73a236a30a2de79158dda
    leaderboard.csv: 382fff781ec8849fb07da6f25b868fa9ced905cd4ae848240895ef985bdca790
