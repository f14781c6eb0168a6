name: TGS Salt Identification Challenge
summary: >-
  Segment salt deposits in 101 by 101 seismic images. Submit exactly `id` and `rle_mask`, pairs of start and
  length with pixels numbered from 1 down the columns, or empty. The metric is the mean share of the IoU
  thresholds from 0.5 to 0.95 that an image exceeds.
category: Image Segmentation
complexity: medium
size_gb: 0.5
splits: [medium, split75]
metric: mean-precision-intersection-over-union-at-different-thresholds
is_lower_better: false
leaderboard:
  teams: 3219
  thresholds: {gold: 0.89097, silver: 0.87163, bronze: 0.85918, median: 0.81665}

preparation:
  read: competition_data.zip!competition_data/train.csv
  split: {test_size: 0.25, seed: 0}
  disjoint: [id]
  tables:
    public/train.csv: {rows: train, sort: id}
    private/test.csv: {sort: id}
    public/sample_submission.csv: {sort: id, columns: [id, rle_mask], set: {rle_mask: 1 1}}
    public/depths.csv: {from: depths.csv, rows: train, match: id, sort: id}
  media:
    - from: competition_data.zip!competition_data/train/images/{id}.png
      train: public/train/images/
      test: public/test/images/
    - from: competition_data.zip!competition_data/train/masks/{id}.png
      train: public/train/masks/

grading:
  id: id
  targets: rle_mask
  columns: exact
  metric: iou_precision
  options: {empty_mask: full}

defects:
  - kind: wrong_score
    text: >-
      An empty mask for an image with salt is scored as a full mask, and so earns credit where most of it is
      salt.
    fix: It is scored as empty.
  - kind: other
    text: The public `depths.csv` leaves out the test images.
    fix: It has them.
  - kind: other
    text: Runs beyond the image, and masks of one or three numbers, are accepted.
    why_open: Each scores as a well-formed mask does.

corrected:
  grading: {options: {empty_mask: empty}}
  originals: [depths.csv]
  preparation:
    tables:
      public/depths.csv: {from: raw/depths.csv, rows: both, match: id, sort: id}

checksums:
  zip: b5e3f38ebdae156974f7389a6e402c08
  public:
    depths.csv: aa56896090e86d7b42dbe036921d11bc
    sample_submission.csv: e94197284c1c392e79d539b89158cf4a
    train.csv: cb31a738448596dfe36b1e3a67d656c8
  private:
    test.csv: eedcb00ab3595210c2663838578745c3
  assets:
    description.md: 4d06f0b27531a5e2800f57f2d1de4639030511403d8816a0bd234a7110ce2a52
    description_obfuscated.md: 7b28859395ec5ae4d3435ab4c95b9f412103900310519ecd428fef459ab73440
    kernels.txt: 7b27a4920023f2bfb48b50c1f4a94ba22b335c0ae9ca20e8359dc1cdc8f9fb6a
    leaderboard.csv: 5f42ce100d4e6051c84bf1270d9e480e97501aef96b23eed146f06691e40c9b8
