preparation:
  read:
    path: train.csv
    columns: 8
    types:
      id: int64
      breath_id: int64
      R: int64
      C: int64
      time_step: float64
      u_in: float64
      u_out: int64
      pressure: float64
  split: {test_size: 0.1, seed: 0, by: breath_id, groups: sorted}
  renumber: {column: id, start: 1}
  csv: {float_format: "%.10g"}
  tables:
    public/train.csv: train
    private/test.csv: test
    public/test.csv: {drop: [pressure]}
    public/sample_submission.csv: {columns: [id], set: {pressure: 0}}
