"""What has been chosen for one structure, and the runs that can be made with it."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from ase.data import atomic_numbers, chemical_symbols, ground_state_magnetic_moments

from catflow.core.errors import InputError
from catflow.core.hashing import digest
from catflow.dft.interface import DFTResult
from catflow.dft.kpoints import kpoint_mesh
from catflow.dft.spin import has_spin
from catflow.dft.vasp.settings import VaspSettings
from catflow.dft.vasp.tags import Tags, physical
from catflow.structures.surface import heights, open_axes, periodic_box, slab_axis
from catflow.structures.system import System

SCRATCH = ("WAVECAR", "CHGCAR", "CHG", "POTCAR", "STOPCAR")  # POTCAR.spec stays
SECONDS_PER_UNIT = 2e-7  # a guess of pw.x's order of magnitude; VASP has not been timed
CUBIC_FROM = 50  # atoms at which linear algebra costs as much as the Fourier transforms


@dataclass(frozen=True)
class Calculation:
    """All of VASP's input but the positions. One serves both members of a pair."""

    settings: VaspSettings
    cell: np.ndarray
    mesh: tuple[int, ...]
    incar: Tags  # without the tags that tell a single point from a relaxation
    potcars: dict[str, str]  # by element, in POSCAR's order

    @property
    def kpoints(self) -> int:
        """How many are computed: time reversal halves the mesh."""
        return math.ceil(math.prod(self.mesh) / 2)

    @property
    def parameters(self) -> dict[str, Any]:
        """The settings and what was chosen for this structure. POTCARs appear by name only."""
        chosen = {"incar": self.incar, "mesh": list(self.mesh), "potcars": self.potcars}
        return asdict(self.settings) | chosen

    @property
    def hamiltonian(self) -> str:
        """A hash of what a converged energy depends on, apart from the positions."""
        potcars = (self.settings.potcar_functional, self.potcars)
        return digest("vasp", physical(self.incar), self.cell.round(5) + 0.0, self.mesh, potcars)

    def core_hours(self, system: System) -> float:
        """A rough cost of one single point: k-points × atoms × plane waves, and more if large."""
        plane_waves = abs(np.linalg.det(self.cell)) * self.incar["ENCUT"] ** 1.5
        work = self.kpoints * len(system) * plane_waves * (1 + len(system) / CUBIC_FROM)
        return float(SECONDS_PER_UNIT * work * self.incar["ISPIN"] / 3600)

    def single_point(self, system: System, folder: Path, keep_density: bool = False) -> DFTResult:
        """With `keep_density`, the next run in `folder` starts from this one's WAVECAR."""
        from catflow.dft.vasp.run import run_vasp

        return run_vasp(system, self, folder, None, keep_density)

    def relax(self, system: System, folder: Path, fmax: float, max_steps: int) -> DFTResult:
        """VASP's optimiser. Out of steps, it gives the last geometry that it evaluated."""
        from catflow.dft.vasp.inputs import Relaxation
        from catflow.dft.vasp.run import run_vasp

        return run_vasp(system, self, folder, Relaxation(fmax, max_steps))

    def clean(self, folder: Path) -> None:
        """Remove the large files and the licensed one, and leave inputs and logs."""
        for name in SCRATCH:
            (folder / name).unlink(missing_ok=True)


def plan_calculation(system: System, settings: VaspSettings) -> Calculation:
    """Choose the cell, mesh, tags and POTCARs for a system."""
    box, vacuum_axes = periodic_box(system), open_axes(system)
    mesh = kpoint_mesh(box, vacuum_axes, settings.kpoint_length, settings.kpoint_rule)
    axes = [1, 0, 2] if np.linalg.det(box) < 0 else [0, 1, 2]  # VASP needs a right-handed cell
    elements = dict.fromkeys(chemical_symbols[number] for number in system.numbers)
    incar = settings.incar | {"ISIF": 0, "ISPIN": 1}
    if has_spin(settings.spin, system, len(vacuum_axes) == 3):
        incar |= _spin_tags(system, elements)
    if settings.dipole:
        incar |= _dipole_tags(system, box, axes)
    potcars = {element: settings.potcar(element) for element in elements}
    return Calculation(settings, box[axes], tuple(mesh[axis] for axis in axes), incar, potcars)


def poscar_order(system: System, elements: Iterable[str]) -> np.ndarray:
    """The system's atom (n,) on each line of POSCAR, where an element's atoms stand together."""
    numbers = [atomic_numbers[element] for element in elements]
    return np.argsort([numbers.index(number) for number in system.numbers], kind="stable")


def _spin_tags(system: System, elements: Iterable[str]) -> Tags:
    """Each atom starts with the free atom's moment: an SCF loses a moment more easily than not."""
    moments = ground_state_magnetic_moments[system.numbers]
    if system.spins is not None:  # a closed shell such as Pd's would otherwise lose its sign
        moments = np.maximum(moments, 1) * system.spins
    runs = groupby((system.numbers[atom], moments[atom]) for atom in poscar_order(system, elements))
    return {"ISPIN": 2, "MAGMOM": " ".join(f"{len(list(run))}*{m:g}" for (_, m), run in runs)}


def _dipole_tags(system: System, box: np.ndarray, axes: list[int]) -> Tags:
    """The correction along a slab's normal. VASP puts its step half a cell away from DIPOL."""
    axis = slab_axis(system)
    if axis is None:
        return {}
    normal, z = heights(system, axis)
    if np.linalg.norm(np.cross(box[axis], normal)) > 1e-3:
        raise InputError(
            f"{system.label}: VASP's dipole correction needs the lattice vector that crosses "
            "the vacuum to be normal to the surface"
        )
    middle = (system.positions[0] @ normal - z[0]) / (box[axis] @ normal)
    centre = " ".join(f"{round(middle, 2) % 1 if a == axis else 0.5:.2f}" for a in axes)
    return {"LDIPOL": True, "IDIPOL": axes.index(axis) + 1, "DIPOL": centre}
