name: SIIM-FISABIO-RSNA COVID-19 Detection
category: Object Detection
complexity: high
size_gb: 128.51
splits: [high, split75]
metric: mean-average-precision
is_lower_better: false
leaderboard:
  teams: 1305
  thresholds: {gold: 0.623, silver: 0.609, bronze: 0.601, median: 0.586}

checksums:
  zip: 3176c9c084fbf50e767e514f5989a71f
  public:
    sample_submission.csv: b9bdbd95e7b93f64f54d6f8f2530899c
    train_image_level.csv: 87c704caa46ea0df4a50eae97092bcc4
    train_study_level.csv: 6026bc39b28881d65a85b51e1e991160
  private:
    test.csv: 5a5802f4cd7cec932bb824533cb5b57c
  assets:
    description.md: c494a0f53f5e760900cc418f7ff441b649a2f6e258398634cc9683f3397c57af
    description_obfuscated.md: f37bf435388bafd8a3a94d0ead309ff5de6c4ff47517a1c00ca10bcbc6a6064f
    kernels.txt: af87511cd9b10c36505c0b520afc831d0d73a5545b958252d47460733ca2f711
    leaderboard.csv: 0da2802f168c561d7d81582d9bbbb98688681d514eeb0e4505a2d2f7858102f7
