dummy:
  description: Submits the sample submission.
  start: dummy/start.sh
  runs_generated_code: false
