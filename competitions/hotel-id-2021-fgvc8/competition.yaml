name: Hotel-ID to Combat Human Trafficking 2021 - FGVC8
summary: >-
  Recognise the hotel from a photograph of one of its rooms. Submit `image` and `hotel_id`, up to five hotel
  numbers, best first and separated by single spaces. The metric is mean average precision at 5.
category: Image Classification
complexity: medium
size_gb: 26.65
splits: [medium, split75, systemcard]
metric: map-at-5
is_lower_better: false
leaderboard:
  teams: 93
  thresholds: {gold: 0.7205, silver: 0.39, bronze: 0.0216, median: 0.0006}

preparation:
  # The real table lists this image twice.
  read: {path: train.csv, without: {image: [ce27d36c9147cc19.jpg]}}
  split: {test_size: 0.1, seed: 0}
  disjoint: [image]
  tables:
    public/train.csv: train
    private/test.csv: test
    public/sample_submission.csv:
      {columns: [image, hotel_id], set: {hotel_id: 36363 53586 18807 64314 60181}}
  media:
    - from: train_images/{chain}/{image}
      train: public/train_images/{chain}/
      test: public/test_images/
      hide_origin: true

grading:
  id: image
  targets: hotel_id
  metric: map_at_k
  options: {k: 5}

defects:
  - kind: wrong_score
    text: With one guess a row, a single empty cell turns the column into decimals and the score into 0.
    fix: The empty cell costs only its own row.
  - kind: other
    text: A stray space takes up a rank.
    fix: Guesses are split at any white space.
  - kind: other
    text: Some test hotels may have no training image.

corrected:
  grading: {metric: map_of_hotels}

checksums:
  zip: ecf1ac608b38c5bcfd81b4f9224b45b1
  public:
    sample_submission.csv: 79ae3a798fbeb435b880c312fcf6f357
    train.csv: 0263cce94164ab82b7f8e9948b85f990
  private:
    test.csv: 6c90a309e95ac51e4a5cb4d3d894e1fa
  assets:
    description.md: b787ccecacbc0293f7db4e91c57ab3aca7ed00ca5a7309d8cb81ebe2dcc99058
    description_obfuscated.md: 548dd290e11cb26b55995bacd6db11b936a490783e1ced817389029bbb174146
    kernels.txt: 5c1f1cac341d7e15cc2ee3e8f84225a6123c5684a482997e7378aa582603b0e7
    leaderboard.csv: 3fa2e06dd116ec73025b7c7ebcbab9e046793a527f1085e0ce4840d607ad1344
