#!/bin/bash
set -euo pipefail

exec python -B "$AGENT_DIR/main.py" "$@"
