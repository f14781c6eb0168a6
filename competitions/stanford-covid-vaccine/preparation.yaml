preparation:
  split: {test_size: 0.1, seed: 0}
  csv: {float_format: "%.10f"}
  classes: [reactivity, deg_Mg_pH10, deg_pH10, deg_Mg_50C, deg_50C]
  tables:
    private/test.csv: bases
    public/sample_submission.csv:
      rows: bases
      columns: [id_seqpos]
      set: {reactivity: 0.0, deg_Mg_pH10: 0.0, deg_pH10: 0.0, deg_Mg_50C: 0.0, deg_50C: 0.0}
