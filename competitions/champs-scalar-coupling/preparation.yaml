preparation:
  read: {path: train.csv, columns: 6}
  split: {test_size: 0.1, seed: 0, by: molecule_name, groups: sorted}
  disjoint: [id]
  tables:
    public/train.csv: train
    private/answers.csv: test
    public/test.csv: {drop: [scalar_coupling_constant]}
    public/sample_submission.csv: {columns: [id], set: {scalar_coupling_constant: 0}}
    public/structures.csv: {from: structures.csv, rows: train, match: molecule_name}
    public/dipole_moments.csv: {from: dipole_moments.csv, rows: train, match: molecule_name}
    public/magnetic_shielding_tensors.csv:
      {from: magnetic_shielding_tensors.csv, rows: train, match: molecule_name}
    public/mulliken_charges.csv: {from: mulliken_charges.csv, rows: train, match: molecule_name}
    public/potential_energy.csv: {from: potential_energy.csv, rows: train, match: molecule_name}
    public/scalar_coupling_contributions.csv:
      {from: scalar_coupling_contributions.csv, rows: train, match: molecule_name}
  media:
    - {from: "structures/{molecule_name}.xyz", train: public/structures/}
