name: Nomad2018 Predicting Transparent Conductors
summary: >-
  Predict two energies of crystals from their composition and geometry. Submit `id`,
  `formation_energy_ev_natom` and `bandgap_energy_ev`, none negative, in the row order of the test file. The
  metric is the mean of the two root mean squared logarithmic errors.
category: Tabular
complexity: low
size_gb: 0.00624
splits: [low, split75, systemcard]
metric: mean-column-wise-rmsle
is_lower_better: true
leaderboard:
  teams: 879
  thresholds: {gold: 0.05589, silver: 0.06229, bronze: 0.06582, median: 0.06988}

preparation:
  read: train.csv.zip!train.csv
  split: {test_size: 0.1, seed: 0}
  renumber: {column: id, start: 1}
  tables:
    public/train.csv: train
    private/test.csv: test
    public/test.csv: {drop: [formation_energy_ev_natom, bandgap_energy_ev]}
    public/sample_submission.csv:
      columns: [id]
      set: {formation_energy_ev_natom: 0.1779, bandgap_energy_ev: 1.8892}
  media:
    - from: train.zip!train/{@geometry}
      train: public/train/{id}/geometry.xyz
      test: public/test/{id}/geometry.xyz

grading:
  targets: [formation_energy_ev_natom, bandgap_energy_ev]
  align: position
  metric: rmsle

defects:
  - kind: wrong_score
    text: >-
      Rows are paired by position and ids are ignored, so a right submission in another order scores badly.
    fix: Rows are paired by id, and each id must occur once.

corrected:
  grading: {id: id, align: id}

checksums:
  zip: faf192f27aa208d8da5ab99d41bd9e39
  public:
    sample_submission.csv: f6ca859f7a81041cad0594cf31f171d9
    test.csv: be4e478c19d962eae8ffde95163fe8b1
    train.csv: 27ef5faad359d2dd4ac872fab5c9010d
  private:
    test.csv: fc17cf7adf422874ce65f2b1b1265d98
  assets:
    description.md: d70aa4ad5bd3c2d460b750ae26b7f3572271dcab50499f4c8de66f7d6c45e1ad
    description_obfuscated.md: e78adb52177f18888c7c6dc8c8ea660e25c07417c2045a753248f6f5660692d1
    kernels.txt: a63cc19dc68b9316a92416ae1088a7ada6c0fa89f593acc7af9b4259c728524a
    leaderboard.csv: e076672052acbaf323557cce20ab40cdde6310b66cf680c90982a29d8cb28ab5
