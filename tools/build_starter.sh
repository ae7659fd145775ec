#!/usr/bin/env bash
# Build the starter in the folder $1, and put it in the package. Run it again to go on after an
# interruption. docs/starter.md says what CATFLOW_DATA must hold.
set -euo pipefail
tools=$(realpath "$(dirname "$0")")
CATFLOW_DATA=$(realpath "${CATFLOW_DATA:?see docs/starter.md}")
mkdir -p "$1"
cd "$1"

# One process for each core. Idle BLAS threads would spin on the others' cores.
generate() {
    seq 0 $(($(nproc) - 1)) |
        OMP_NUM_THREADS=1 xargs -P0 -I{} catflow data generate "generate_$1" -o "$1" --workers "$(nproc)" --worker {}
}

generate descents
generate fcc
catflow train train_starter_guide -o guide
generate guided
catflow train train_starter -o taught
catflow train finetune_starter --dataset "$CATFLOW_DATA/oc20/trajectories" -o corrected
catflow train train_starter_easy -o easy
python "$tools/ship_starter.py" corrected/force_field easy/easy
