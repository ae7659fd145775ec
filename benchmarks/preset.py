"""Compare the forces of the `oc20` preset with the VASP forces that OC20 stores for a frame.

    python benchmarks/preset.py is2re_val_20.lmdb WORK_FOLDER [--id 1323130] [--set qe.KEY=VALUE]

It takes hours on one core. The input is that of `catflow inputs qe`, with a quicker diagonaliser,
and the augmentation charges in real space: without that, one process needs 29 GB.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import ase.io
import numpy as np

from catflow.analysis.metrics import mean_absolute_error, mean_cosine
from catflow.core import programs
from catflow.datasets.files import read_systems
from catflow.dft.qe.run import KEEP_FREED_MEMORY

CATFLOW = Path(sys.executable).with_name("catflow")
ELECTRONS = "&ELECTRONS\n   tqr = .true.\n   diagonalization = 'rmm-davidson'"


def run_pw(structure: str, folder: Path, changes: list[str]) -> None:
    """Write the input into `folder`, and run it."""
    options = ["-o", folder.parent, *(f"--set={change}" for change in changes)]
    subprocess.run([CATFLOW, "inputs", "qe", structure, *options], check=True)
    text = (folder / "pw.in").read_text().replace("&ELECTRONS", ELECTRONS)
    with (folder / "pw.out").open("w") as log:
        program, env = programs.require("pw.x"), os.environ | KEEP_FREED_MEMORY
        subprocess.run(program, input=text, text=True, stdout=log, cwd=folder, env=env, check=True)


def main() -> None:
    """Run pw.x unless it has run, and print the errors."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--id", default="1323130")
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()
    systems = read_systems([options.file])
    index = [system.id for system in systems].index(options.id)
    log, free = options.folder / options.id / "pw.out", ~systems[index].fixed
    if not log.exists() or "JOB DONE" not in log.read_text():
        run_pw(f"{options.file}@{index}", log.parent, options.set)
    if "convergence has been achieved" not in log.read_text():
        sys.exit("the SCF did not converge")
    ours, theirs = ase.io.read(log).get_forces()[free], systems[index].forces[free]
    print(f"{len(ours)} free atoms; VASP's mean force component {np.abs(theirs).mean():.4f} eV/Å")
    print(f"MAE {mean_absolute_error(ours, theirs):.4f} eV/Å")
    print(f"largest error on an atom {np.linalg.norm(ours - theirs, axis=1).max():.4f} eV/Å")
    print(f"mean cosine {mean_cosine(ours, theirs):.4f}")
    print(np.column_stack([systems[index].numbers[free], ours, theirs]).round(3))


if __name__ == "__main__":
    main()
