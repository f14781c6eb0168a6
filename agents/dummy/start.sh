#!/bin/bash
set -euo pipefail

python "$AGENT_DIR/submit_sample.py"
