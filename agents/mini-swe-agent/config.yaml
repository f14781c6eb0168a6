mini-swe-agent: &mini-swe-agent
  description: mini-swe-agent 2.4.6, a plain loop of shell commands.
  ml_environment: standard
  tools:
    requirements: requirements.txt
  model_apis: [chat, responses, messages]

mini-swe-agent/dev:
  <<: *mini-swe-agent
  description: mini-swe-agent for a trial, with 30 steps and the light environment.
  ml_environment: light
  step_limit: 30
