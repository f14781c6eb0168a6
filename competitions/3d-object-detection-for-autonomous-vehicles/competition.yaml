name: Lyft 3D Object Detection for Autonomous Vehicles
category: Image Segmentation
complexity: high
size_gb: 125.79
splits: [high, split75]
metric: mean-average-precision
is_lower_better: false
leaderboard:
  teams: 546
  thresholds: {gold: 0.139, silver: 0.053, bronze: 0.046, median: 0.042}

checksums:
  zip: 48824e3ca27955e71bf0c30938e560f7
  public:
    sample_submission.csv: 4057929857ceb634ecb3875f93ac1688
    train.csv: 687b1288965d6efa35ea29c3adff5557
  private:
    test.csv: 1972edf2739f010c260822761b94b1df
  assets:
    description.md: 262556662974970b89df73dbee1156af6ca9ac8dce450eb072da41ed289003f4
    description_obfuscated.md: c033154cdca2e69d380fa8519c614b1ff89288e34cb1ed53eb42516ef76cabeb
    kernels.txt: 819bb4d7acbc5d447836902a967707279dbf92ed4b4a8a820cc77c783d3974d9
    leaderboard.csv: 709a38d6eeaa7357a0b523020096f8b2f3c9cfd24cde95080a47e3cc00b4de81
