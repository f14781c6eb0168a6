#!/bin/bash
set -euo pipefail

export LITELLM_LOCAL_MODEL_COST_MAP=True OPENHANDS_SUPPRESS_BANNER=1

exec "$TOOLS_PYTHON" -B "$AGENT_DIR/main.py" "$@"
