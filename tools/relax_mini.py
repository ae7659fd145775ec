"""Rebuild the data set `mini`: relax its six adslabs with pw.x's BFGS.

    python tools/relax_mini.py WORK_FOLDER

The Hamiltonian is that of the demo, so the references are true minima of the energy by which
the demo judges. Finished relaxations in WORK_FOLDER are reused.
"""

import sys
from dataclasses import replace
from pathlib import Path

import ase.io
import numpy as np

from catflow.datasets.mini import ENTRIES, MINI_FILE, initial_structure
from catflow.dft.qe.inputs import plan_calculation
from catflow.dft.qe.outputs import PWError, PWResult, read_result
from catflow.dft.qe.run import run_pw
from catflow.dft.qe.settings import qe_settings
from catflow.structures.convert import from_atoms, to_atoms
from catflow.structures.geometry import max_force
from catflow.structures.system import System

FORCE_COMPONENT = 0.02  # eV/Å


def relaxed(system: System, folder: Path) -> PWResult:
    """Relax with pw.x, unless `folder` has the result."""
    try:
        return read_result(folder / "pw.xml")
    except PWError:
        calculation = plan_calculation(system, qe_settings("coarse", conv_thr=1e-5))
        return run_pw(system, calculation, folder, relax_to=FORCE_COMPONENT)


def main(work: Path) -> None:
    """Write the initial structures, each with its reference."""
    structures = []
    for entry in ENTRIES:
        system = from_atoms(initial_structure(entry))
        result = relaxed(system, work / system.id)
        fmax = max_force(result.forces, system.fixed)
        print(f"{system.id}: {result.ionic_steps} steps to {fmax:.3f} eV/Å", flush=True)
        reference = np.where(system.fixed[:, None], system.positions, result.positions)
        atoms = to_atoms(replace(system, reference=reference))
        atoms.info |= {"reference_steps": result.ionic_steps, "reference_fmax": round(fmax, 4)}
        structures.append(atoms)
    ase.io.write(MINI_FILE, structures)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
