"""Compare the forces of the `oc20` preset with the VASP forces that OC20 stores for a frame.

    python benchmarks/preset.py is2re_val_20.lmdb WORK_FOLDER [--id 1323130]

It takes hours on one core. Repeat the command to resume.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from catflow.analysis.metrics import mean_absolute_error, mean_cosine
from catflow.datasets.files import read_systems
from catflow.dft.qe.settings import qe_settings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--id", default="1323130")
    options = parser.parse_args()
    (system,) = (s for s in read_systems([options.file]) if s.id == options.id)
    calculation = qe_settings().plan(system)
    print(calculation.basis, f"roughly {calculation.core_hours(system):.1f} core-hours", flush=True)
    started = time.monotonic()
    result = calculation.single_point(system, options.folder)
    print(f"{result.scf_iterations} SCF iterations in {time.monotonic() - started:.0f} s")
    ours, theirs = result.forces[~system.fixed], system.forces[~system.fixed]
    print(f"{len(ours)} free atoms; VASP's mean force component {np.abs(theirs).mean():.4f} eV/Å")
    print(f"MAE {mean_absolute_error(ours, theirs):.4f} eV/Å")
    print(f"largest error on an atom {np.linalg.norm(ours - theirs, axis=1).max():.4f} eV/Å")
    print(f"mean cosine {mean_cosine(ours, theirs):.4f}")
    print(np.column_stack([system.numbers[~system.fixed], ours, theirs]).round(3))


if __name__ == "__main__":
    main()
