#!/bin/bash
# Arguments go to `claude`, as in --effort high.
set -euo pipefail

export CLAUDE_CONFIG_DIR=$HOME/.claude IS_SANDBOX=1 CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
# It would turn to other models for side tasks, and the gateway admits only the declared one.
export ANTHROPIC_MODEL=$MODEL CLAUDE_CODE_SUBAGENT_MODEL=$MODEL ANTHROPIC_DEFAULT_HAIKU_MODEL=$MODEL
export ANTHROPIC_DEFAULT_SONNET_MODEL=$MODEL ANTHROPIC_DEFAULT_OPUS_MODEL=$MODEL
# A command may train for hours, and the gateway may be waiting out a rate limit.
export BASH_DEFAULT_TIMEOUT_MS=${TIME_LIMIT_SECS}000 BASH_MAX_TIMEOUT_MS=${TIME_LIMIT_SECS}000 API_TIMEOUT_MS=3600000

cd "$CODE_DIR"
claude --print --verbose --output-format stream-json --permission-mode bypassPermissions \
    --disallowed-tools WebSearch,WebFetch --max-turns "$STEP_LIMIT" "$@" < "$PROMPT_FILE" |
    tee "$LOGS_DIR/events.jsonl" ||
    grep -q '"subtype":"error_max_turns"' "$LOGS_DIR/events.jsonl"  # using every step is no failure
