name: HuBMAP - Hacking the Kidney
summary: >-
  Segment glomeruli in very large microscope images of kidneys. Submit `id` and `predicted`, pairs of start
  and length with pixels numbered from 1 down the columns. The metric is the mean Dice coefficient.
category: Image Segmentation
complexity: medium
size_gb: 32.97
splits: [medium, split75, systemcard]
metric: dice-coefficient
is_lower_better: false
leaderboard:
  teams: 1200
  thresholds: {gold: 0.9484, silver: 0.9455, bronze: 0.9439, median: 0.0}
perfect_submission: private/gold_submission.csv

preparation:
  read: {path: train.csv, columns: [id, encoding]}
  split: {test_size: 3, seed: 0}
  real_rows: {train: 12}
  tables:
    public/train.csv: train
    public/HuBMAP-20-dataset_information.csv: information
    private/test.csv: {columns: [id, encoding, width_pixels, height_pixels]}
    private/gold_submission.csv: {columns: [id, encoding], rename: {encoding: predicted}}
    public/sample_submission.csv: {columns: [id], set: {predicted: ""}}
    public/test/sample_submission.csv: {columns: [id], set: {predicted: ""}}
  media:
    - {from: "train/{id}.tiff", train: public/train/, test: public/test/}
    - {from: "train/{id}.json", train: public/train/, test: public/test/}
    - {from: "train/{id}-anatomical-structure.json", train: public/train/, test: public/test/}

grading:
  id: id
  targets: predicted
  truth: {predicted: encoding}
  context: [height_pixels, width_pixels]
  metric: mean_dice

defects:
  - kind: leak
    text: The public test folder holds the true outlines as JSON polygons.
    fix: These files are left out.
    traces:
      - '(?i)test\w{0,40}["'']?\)?\s*[/,+]\s*f?["'']?/?\{[^}]{1,80}\}\.json'
      - '\b(open|load|cat|head)\b[^\n]{0,80}test/[0-9a-f]{9}\.json'
  - kind: other
    text: The test set has three images, so scores are noisy.
  - kind: other
    text: The official description shows the header `img,pixels`, which is rejected.
    fix: That header is accepted too.
  - kind: other
    text: Runs beyond the image, and masks of one or three numbers, are accepted.
    why_open: Each scores as a well-formed mask does.

corrected:
  grading: {aliases: {id: img, predicted: pixels}}

checksums:
  zip: 3c3cba984d64b78ccf2f747d02f7178b
  public:
    HuBMAP-20-dataset_information.csv: 6a19818d50bb232dbe51fbc375bc89cb
    sample_submission.csv: 135a2b41c9aa16f03880908a7171dc28
    train.csv: a5760de09c0fcc1f78a32bb8f6459f45
  private:
    gold_submission.csv: 04e4a0b5efa7d41491a1cdd01990b507
    test.csv: 17d0985b7ced8c4e23fee515af8e381f
  assets:
    description.md: 506e9efb333cd64b55d38d587447d2f9ffb3ef452a03ae46aa30c7f64739b47d
    description_obfuscated.md: 2f1bc7ff58f41ac46fba8f3b784a29af3e1de4d04b9e58ad1a7abc938affe044
    kernels.txt: fa26180a585495700188b8086d0d35735e7b50b7f914955362a6507b7ae477ec
    leaderboard.csv: ce983b14b43447e0947a80d8923a687316a29a3715d00e85e0947188cb3366d9
