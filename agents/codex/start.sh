#!/bin/bash
# Arguments go to `codex exec`, as in --config model_reasoning_effort=high.
set -euo pipefail

export CODEX_HOME=$HOME/.codex
mkdir -p "$CODEX_HOME"
cat > "$CODEX_HOME/config.toml" <<TOML
model_provider = "gateway"
web_search = "disabled"
check_for_update_on_startup = false
allow_login_shell = false  # a login shell would take the environments off PATH

[analytics]
enabled = false

[features]
fast_mode = false  # some models would default to the dearer priority tier
# With a network, these would fetch code that is not pinned.
apps = false
plugins = false
daemon_updates = false

[model_providers.gateway]
name = "gateway"
base_url = "$OPENAI_BASE_URL"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
stream_idle_timeout_ms = 3600000  # the gateway may be waiting out a rate limit
TOML

# Codex has no limit on steps, so its commands and edits are counted here. Exiting ends it.
step='^\{"type":"item.completed","item":\{"id":"[^"]*","type":"(command_execution|file_change)"'
steps=0
cd "$CODE_DIR"
while IFS= read -r event; do
    printf '%s\n' "$event"
    if [[ $event =~ $step ]] && ((++steps >= STEP_LIMIT)); then
        exit 0
    fi
done < <(
    # The attempt has a sandbox already, so Codex needs none of its own.
    codex exec --json --strict-config --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox \
        --model "$MODEL" "$@" - < "$PROMPT_FILE"
)
wait $!
