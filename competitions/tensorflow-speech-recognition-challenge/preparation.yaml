preparation:
  split: {test_size: 0.1, seed: 0}
  tables:
    private/test.csv: {derive: &clip {fname: "clip_{number:08}.wav"}, columns: [fname, label]}
    public/sample_submission.csv: {derive: *clip, columns: [fname], set: {label: silence}}
  media:
    - from: train.7z!train/audio/{path}
      train: public/train/audio/{label}/
      test: public/test/audio/clip_{number:08}.wav
      hide_origin: true
