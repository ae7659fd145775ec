"""Rebuild the data set `mini`: relax its six adslabs with pw.x's BFGS.

    python tools/relax_mini.py WORK_FOLDER

The Hamiltonian is that of the demo, so the references are true minima of the energy by which
the demo judges. Finished relaxations in WORK_FOLDER are reused.
"""

import sys
from dataclasses import replace
from pathlib import Path

import ase.io

from catflow.datasets.mini import ENTRIES, MINI_FILE, initial_structure
from catflow.dft.interface import DFTResult
from catflow.dft.qe.settings import qe_settings
from catflow.structures.convert import from_atoms, to_atoms
from catflow.structures.geometry import max_force
from catflow.structures.system import System

# conv_thr (Ry) and the largest force (eV/Å) of each pass. A loose SCF is quick, but near
# the minimum its forces are mostly noise.
PASSES = {"loose": (1e-5, 0.1), "tight": (1e-8, 0.02)}
MAX_STEPS = 200


def relaxed(system: System, name: str, work: Path) -> DFTResult:
    """One pass with pw.x, unless its result is there already."""
    conv_thr, fmax = PASSES[name]
    calculation = qe_settings("coarse", conv_thr=conv_thr).plan(system)
    return calculation.relax(system, work / system.id / name, fmax, MAX_STEPS)


def main(work: Path) -> None:
    """Write the initial structures, each with its reference."""
    structures = []
    for entry in ENTRIES:
        initial = from_atoms(initial_structure(entry))
        loose = relaxed(initial, "loose", work)
        tight = relaxed(initial.at(loose.positions), "tight", work)
        fmax = max_force(tight.forces, initial.fixed)
        print(f"{initial.id}: {fmax:.3f} eV/Å", flush=True)
        atoms = to_atoms(replace(initial, reference=tight.positions))
        atoms.info["reference_fmax"] = round(fmax, 4)
        structures.append(atoms)
    ase.io.write(MINI_FILE, structures)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
