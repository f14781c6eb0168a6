vars:
  search: &search
    agent.search.max_debug_depth: 20
    agent.search.debug_prob: 1
    exec.timeout: 32400

aide: &aide
  description: AIDE 0.2.2, a tree search over whole scripts, with the settings of the MLE-bench paper.
  ml_environment: standard
  requirements: requirements.txt
  aux_models: [openai/gpt-4o-2024-08-06]
  step_limit: 500
  model_apis: [chat, responses, messages]
  kwargs_type: omegaconf
  kwargs:
    <<: *search
    agent.feedback.model: gpt-4o-2024-08-06  # the paper's, whatever model wrote the code

aide/one-model: &one-model
  <<: *aide
  description: AIDE, with --model also reviewing the scripts that it wrote.
  aux_models: []
  kwargs: *search

aide/dev:
  <<: *one-model
  description: AIDE for a trial, with 8 steps, one model and the light environment.
  ml_environment: light
  step_limit: 8
