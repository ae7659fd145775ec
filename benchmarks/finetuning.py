"""Fine-tune the starter on a small campaign's pw.x results, and print the held-out error.

python benchmarks/finetuning.py
"""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from catflow.datasets.output import write_structures
from catflow.generation.fcc import Chemistry, draw_fcc_adslab
from catflow.structures.convert import to_atoms

CATFLOW = Path(sys.executable).with_name("catflow")
ALUMINIUM = Chemistry(["Al"], ["100", "111"], ["1x1"], ["H", "O", "OH", "N", "CO"], alloy_share=0)

if __name__ == "__main__":
    rng = np.random.default_rng(40)
    systems = [replace(draw_fcc_adslab(ALUMINIUM, rng), id=f"Al-{index}") for index in range(20)]
    write_structures(Path("aluminium.extxyz"), map(to_atoms, systems))
    for line in (
        "run demo --name aluminium --dataset aluminium.extxyz",
        "train finetune --from-campaign aluminium -o aluminium-potential",
    ):
        subprocess.run([CATFLOW, *line.split()], check=True)
