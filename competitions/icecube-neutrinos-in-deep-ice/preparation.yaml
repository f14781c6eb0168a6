preparation:
  split: {test_size: 0.1, seed: 0}
  tables:
    private/test.csv: test
    public/sample_submission.csv: {set: {azimuth: 1, zenith: 1}}
  files: {sensor_geometry.csv: public/}
