preparation:
  split: {test_size: 5000, seed: 42}
  tables:
    private/test.csv: test
    public/sample_submission.csv: {set: {Label: 0}}
  media:
    - {from: "{@source}", test: "public/Test/{Id}", hide_origin: true}
  settings: {draw_seed: 0, methods: [JMiPOD, JUNIWARD, UERD]}
