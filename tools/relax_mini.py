"""Rebuild the data set `mini`: relax its six adslabs with pw.x and the `oc20` preset.

    python tools/relax_mini.py WORK_FOLDER

Finished relaxations in WORK_FOLDER are reused. A coarse relaxation comes first, which leaves
few steps at the full settings.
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

FORCE_COMPONENT = 0.017  # eV/Å, so that no force is longer than OC20's 0.03


def relaxed(system: System, preset: str, folder: Path) -> PWResult:
    """Relax with pw.x's BFGS, unless `folder` has the result."""
    try:
        return read_result(folder / "pw.xml")
    except PWError:
        calculation = plan_calculation(system, qe_settings(preset))
        return run_pw(system, calculation, folder, relax_to=FORCE_COMPONENT)


def main(work: Path) -> None:
    """Write the initial structures, each with its reference."""
    structures = []
    for entry in ENTRIES:
        initial = system = from_atoms(initial_structure(entry))
        for preset in ("coarse", "oc20"):
            result = relaxed(system, preset, work / system.id / preset)
            system = system.at(np.where(system.fixed[:, None], system.positions, result.positions))
            fmax = max_force(result.forces, system.fixed)
            print(f"{system.id} {preset}: {result.ionic_steps} steps, {fmax:.3f} eV/Å", flush=True)
        atoms = to_atoms(replace(initial, reference=system.positions))
        atoms.info |= {"reference_energy": result.energy, "reference_fmax": round(fmax, 4)}
        structures.append(atoms)
    ase.io.write(MINI_FILE, structures)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
