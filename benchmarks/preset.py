"""Compare the forces of the `oc20` preset with the VASP forces that OC20 stores for a frame.

    python benchmarks/preset.py is2re_val_20.lmdb WORK_FOLDER [--id 1323130] [--set qe.KEY=VALUE]

It takes hours on one core. The input is that of `catflow inputs qe`, with the augmentation charges
in real space: without that, one process needs 29 GB. It starts from the density of a run at Γ.
"""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

import ase.io
import numpy as np

from catflow.analysis.metrics import mean_absolute_error, mean_cosine
from catflow.core import programs
from catflow.datasets.files import read_systems
from catflow.dft.qe.run import KEEP_FREED_MEMORY
from catflow.structures.system import System

CATFLOW = Path(sys.executable).with_name("catflow")


def run_pw(text: str, log: Path) -> np.ndarray:
    """The forces of an input, which is run unless its `log` is whole."""
    if not log.exists() or "JOB DONE" not in log.read_text():
        program, env = programs.require("pw.x"), os.environ | KEEP_FREED_MEMORY
        with log.open("w") as file:
            subprocess.run(program, input=text, text=True, stdout=file, cwd=log.parent, env=env)
    if "convergence has been achieved" not in log.read_text():
        sys.exit(f"the SCF did not converge: see {log}")
    return ase.io.read(log, format="espresso-out").get_forces()


def report(title: str, forces: np.ndarray, system: System) -> None:
    """Print the errors on the free atoms."""
    ours, theirs = forces[~system.fixed], system.forces[~system.fixed]
    print(
        f"{title}: {len(ours)} free atoms; VASP's mean component {np.abs(theirs).mean():.4f} eV/Å"
    )
    print(f"MAE {mean_absolute_error(ours, theirs):.4f} eV/Å")
    print(f"largest error on an atom {np.linalg.norm(ours - theirs, axis=1).max():.4f} eV/Å")
    print(f"mean cosine {mean_cosine(ours, theirs):.4f}")
    print(np.column_stack([system.numbers[~system.fixed], ours, theirs]).round(3), flush=True)


def main() -> None:
    """Run pw.x at Γ, and then on the preset's mesh."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--id", default="1323130")
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()
    systems = read_systems([options.file])
    index, folder = [system.id for system in systems].index(options.id), options.folder / options.id
    command = [CATFLOW, "inputs", "qe", f"{options.file}@{index}", "-o", options.folder]
    subprocess.run([*command, *(f"--set={change}" for change in options.set)], check=True)
    text = (folder / "pw.in").read_text().replace("&ELECTRONS", "&ELECTRONS\n   tqr = .true.")
    at_gamma = re.sub(r"K_POINTS automatic\n.*", "K_POINTS gamma", text)
    report("Γ", run_pw(at_gamma, folder / "gamma.out"), systems[index])
    on_mesh = text.replace("&ELECTRONS", "&ELECTRONS\n   startingpot = 'file'")
    report("The mesh", run_pw(on_mesh, folder / "mesh.out"), systems[index])


if __name__ == "__main__":
    main()
