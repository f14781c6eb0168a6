preparation:
  read: {path: train.csv, columns: 15}
  split: {test_size: 0.1, seed: 0, by: spectrogram_id, order: raw}
  disjoint: [eeg_id]
  classes: [seizure_vote, lpd_vote, gpd_vote, lrda_vote, grda_vote, other_vote]
  tables:
    public/train.csv: train
    private/test.csv: test
    public/test.csv: {columns: [spectrogram_id, eeg_id, patient_id]}
    private/gold_submission.csv: shares
    public/sample_submission.csv: {columns: [eeg_id], uniform: true}
  media:
    - {from: "train_eegs/{eeg_id}.parquet", train: public/train_eegs/, test: public/test_eegs/}
    - from: train_spectrograms/{spectrogram_id}.parquet
      train: public/train_spectrograms/
      test: public/test_spectrograms/
  files: {example_figures: public/}
