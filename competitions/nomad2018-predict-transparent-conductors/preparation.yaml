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
