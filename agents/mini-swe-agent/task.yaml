# Replaces mini's own template, which is about mending a bug in a repository.
agent:
  instance_template: |
    {{task}}
    How to work
    - In every reply, give your reasoning and call the bash tool at least once. One reply is one step.
    - Each command runs in a new shell, so a change of folder or of a variable does not last.
    - When you have finished, run `echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT` on its own. You cannot go on after that.
model:
  model_kwargs:
    timeout: 3600  # the gateway may be waiting out a rate limit
