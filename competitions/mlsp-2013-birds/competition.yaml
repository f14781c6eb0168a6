name: MLSP 2013 Bird Classification Challenge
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
