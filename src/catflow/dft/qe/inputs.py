"""pw.x input files."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from catflow.core.errors import InputError
from catflow.dft.kpoints import kpoint_mesh
from catflow.dft.qe.calculation import Calculation
from catflow.dft.qe.dipole import place_dipole
from catflow.dft.qe.folder import OUTDIR, PREFIX
from catflow.dft.qe.pseudopotentials import pseudopotentials
from catflow.dft.qe.settings import QESettings
from catflow.dft.qe.spin import starting_magnetisation
from catflow.dft.spin import has_spin
from catflow.structures.convert import to_atoms
from catflow.structures.surface import open_axes, periodic_box
from catflow.structures.system import System


def plan_calculation(system: System, settings: QESettings) -> Calculation:
    """Choose the cell, mesh, cutoffs and pseudopotentials for a system."""
    rows = pseudopotentials(system)
    ecutwfc, ecutrho = settings.cutoffs(rows.values())
    if ecutrho < 4 * ecutwfc:
        raise InputError(f"{system.label}: ecutrho {ecutrho:g} is under 4 × ecutwfc {ecutwfc:g}")
    cell, vacuum_axes = periodic_box(system), open_axes(system)
    mesh = kpoint_mesh(cell, vacuum_axes, settings.kpoint_length, settings.kpoint_rule)
    if np.linalg.det(cell) < 0:  # OC20 makes a cell right-handed by swapping a and b
        cell, mesh = cell[[1, 0, 2]], (mesh[1], mesh[0], mesh[2])
        vacuum_axes = [(1, 0, 2)[axis] for axis in vacuum_axes]
    spin = has_spin(settings.spin, system, len(vacuum_axes) == 3)
    magnetisation = starting_magnetisation(rows, system.spins is not None) if spin else {}
    has_dipole = settings.dipole and len(vacuum_axes) == 1
    dipole = place_dipole(system, cell, vacuum_axes[0]) if has_dipole else None
    signs = system.spins.tolist() if spin and system.spins is not None else None
    return Calculation(settings, cell, mesh, ecutwfc, ecutrho, rows, magnetisation, dipole, signs)


def write_input(
    path: Path,
    system: System,
    calculation: Calculation,
    pseudo_dir: Path | None,
    changes: Mapping[str, Any] | None = None,
) -> None:
    """Write a single point, with any `changes` to its keywords."""
    from ase.io.espresso import write_espresso_in

    atoms = to_atoms(replace(system, spins=None))  # any moment would make ASE switch spin on
    atoms.cell = calculation.cell
    values = keywords(calculation)
    if calculation.magnetisation:
        shares = [calculation.magnetisation[symbol] for symbol in atoms.symbols]
        # ASE gives the atoms of each sign a species of their own.
        atoms.set_initial_magnetic_moments(np.multiply(shares, calculation.spins or 1))
        values |= {"nspin": 2, "nbnd": _bands_with_spin(list(atoms.symbols), calculation)}
    if pseudo_dir:
        values["pseudo_dir"] = str(pseudo_dir)
    with path.open("w") as file:
        write_espresso_in(
            file,
            atoms,
            input_data={**values, **(changes or {})},
            pseudopotentials={s: row.file for s, row in calculation.pseudopotentials.items()},
            kpts=calculation.mesh,
            # Monkhorst-Pack meshes, as VASP makes them, miss Γ along even axes.
            koffset=tuple(1 - count % 2 for count in calculation.mesh),
        )


def keywords(calculation: Calculation) -> dict[str, Any]:
    """Those that do not depend on the atoms."""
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
        **_dipole_keywords(calculation),
    }


def _dipole_keywords(calculation: Calculation) -> dict[str, Any]:
    if not (layer := calculation.dipole):
        return {}
    return {
        "tefield": True,
        "dipfield": True,
        "eamp": 0.0,
        "edir": layer.axis + 1,
        "emaxpos": round((layer.middle - layer.width / 2) % 1, 4),
        "eopreg": layer.width,
    }


def _bands_with_spin(symbols: list[str], calculation: Calculation) -> int:
    """pw.x's own count leaves no room for the majority spin of a ferromagnet."""
    valence = np.array([calculation.pseudopotentials[symbol].valence for symbol in symbols])
    moment = valence @ [calculation.magnetisation[symbol] for symbol in symbols]
    return math.ceil((valence.sum() + moment) / 2 + max(4, 0.1 * valence.sum()))
