#!/bin/bash
set -euo pipefail

# nproc counts the CPUs that this attempt is pinned to, unless OMP_NUM_THREADS is set already.
threads=$(nproc)
export OMP_NUM_THREADS=$threads OPENBLAS_NUM_THREADS=$threads MKL_NUM_THREADS=$threads

cp "$AGENT_DIR"/*.py "$CODE_DIR"
exec python -B "$AGENT_DIR/main.py"
