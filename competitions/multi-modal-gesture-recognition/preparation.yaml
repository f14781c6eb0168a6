preparation:
  read: {path: training.csv, types: {Id: str, Sequence: str}}
  tables:
    public/training.csv: train
    private/test.csv: test
    public/test.csv: {rows: sample, columns: [Id]}
    public/randomPredictions.csv: sample
  files:
    training1.tar.gz: public/
    training2.tar.gz: public/
    training3.tar.gz: public/
    training4.tar.gz: public/test.tar.gz
    validation1.tar.gz: public/
    validation2.tar.gz: public/
    validation3.tar.gz: public/
    devel01-40.7z: public/
    valid_all_files_combined.7z: public/
    sample_code_mmrgc.zip: public/
  settings: {sample_seed: 0}
