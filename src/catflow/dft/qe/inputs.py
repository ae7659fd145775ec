"""pw.x input files."""

from pathlib import Path
from typing import Any

import numpy as np
from ase.units import Bohr, Ry

from catflow.core.errors import InputError
from catflow.dft.qe.calculation import Calculation
from catflow.dft.qe.pseudopotentials import pseudopotentials
from catflow.dft.qe.settings import QESettings
from catflow.structures.convert import to_atoms
from catflow.structures.surface import open_axes, periodic_box
from catflow.structures.system import System

PREFIX = "pwscf"
OUTDIR = "scratch"


def plan_calculation(system: System, settings: QESettings) -> Calculation:
    """Choose the cell, mesh, cutoffs and pseudopotentials for a system."""
    rows = pseudopotentials(system)
    ecutwfc = settings.ecutwfc or max(row.ecutwfc for row in rows.values())
    if settings.ecutwfc:
        ecutrho = ecutwfc * max(row.ecutrho / row.ecutwfc for row in rows.values())
    else:
        ecutrho = max(row.ecutrho for row in rows.values())
    ecutrho = settings.ecutrho or ecutrho
    if ecutrho < 4 * ecutwfc:
        raise InputError(f"{system.label}: ecutrho {ecutrho:g} is under 4 × ecutwfc {ecutwfc:g}")
    cell = periodic_box(system)
    mesh = kpoint_mesh(cell, open_axes(system), settings.kpoint_length)
    if np.linalg.det(cell) < 0:  # OC20 makes a cell right-handed by swapping a and b
        cell, mesh = cell[[1, 0, 2]], (mesh[1], mesh[0], mesh[2])
    return Calculation(settings, cell, mesh, float(ecutwfc), float(ecutrho), rows)


def kpoint_mesh(cell: np.ndarray, vacuum_axes: list[int], length: float) -> tuple[int, ...]:
    """OC20's formula, which takes the infinity norm of each lattice vector."""
    counts = [max(1, round(length / np.abs(vector).max())) for vector in cell]
    return tuple(1 if axis in vacuum_axes else count for axis, count in enumerate(counts))


def write_input(
    path: Path,
    system: System,
    calculation: Calculation,
    pseudo_dir: Path | None,
    relax_to: float | None = None,
) -> None:
    """Write a single point, or a relaxation until no force component exceeds `relax_to` eV/Å."""
    from ase.io.espresso import write_espresso_in

    atoms = to_atoms(system)
    atoms.cell = calculation.cell
    keywords = _keywords(calculation)
    if pseudo_dir:
        keywords["pseudo_dir"] = str(pseudo_dir)
    if relax_to:
        keywords |= {"calculation": "relax", "forc_conv_thr": relax_to * Bohr / Ry, "nstep": 200}
    with path.open("w") as file:
        write_espresso_in(
            file,
            atoms,
            input_data=keywords,
            pseudopotentials={s: row.file for s, row in calculation.pseudopotentials.items()},
            kpts=calculation.mesh,
            # Monkhorst-Pack meshes, as VASP makes them, miss Γ along even axes.
            koffset=tuple(1 - count % 2 for count in calculation.mesh),
        )


def _keywords(calculation: Calculation) -> dict[str, Any]:
    settings = calculation.settings
    return {
        "calculation": "scf",
        "prefix": PREFIX,
        "outdir": OUTDIR,
        "disk_io": "nowf",
        "tprnfor": True,
        "input_dft": settings.input_dft,
        "ecutwfc": calculation.ecutwfc,
        "ecutrho": calculation.ecutrho,
        "occupations": "smearing",
        "smearing": settings.smearing,
        "degauss": settings.degauss,
        # As OC20's ISYM=0. With symmetry, pw.x adds points to a shifted hexagonal mesh, so a
        # symmetric reference and a slightly asymmetric prediction would not share their mesh.
        "nosym": True,
        "mixing_mode": settings.mixing_mode,
        "mixing_beta": settings.mixing_beta,
        "conv_thr": settings.conv_thr,
        "electron_maxstep": settings.electron_maxstep,
    }
