"""Compare `screen_adsorption` with pw.x's own BFGS on every placement.

    python benchmarks/screening.py WORK_FOLDER [--exhaustive-only]

Repeat the command to resume.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import ase.io
from ase import Atoms

from catflow.dft.qe.settings import qe_settings
from catflow.structures.anomalies import find_anomalies
from catflow.structures.convert import from_atoms
from catflow.structures.geometry import max_force
from catflow.structures.molecules import named_adsorbate
from catflow.structures.placements import Surface

ADSORBATES, RANDOM_SITES, SEED = ("*H", "*NH"), 3, 0
FMAX, MAX_EVALUATIONS = 0.03, 60
CHEAP = {"ecutwfc": 22, "ecutrho": 88, "kpoint_length": 7.5, "degauss": 0.03}


class Run(NamedTuple):
    """The end of one placement's relaxation."""

    adsorbate: str
    placement: str
    evaluations: int
    energy: float
    converged: bool
    anomalies: tuple[str, ...]


def write_slab(path: Path) -> None:
    """Two layers of the B2 alloy ScRu(110), chosen for its cheap pseudopotentials."""
    a = 3.22
    b, d = a * 2**0.5, a / 2**0.5
    positions = [(0, 0, 0), (a / 2, b / 2, 0), (0, b / 2, d), (a / 2, 0, d)]
    ase.io.write(path, Atoms("ScRuScRu", positions, tags=[0, 0, 1, 1], cell=[a, b, d + 10], pbc=1))


def exhaustive(slab: Path, folder: Path) -> Iterator[Run]:
    """pw.x's BFGS from every placement."""
    settings, surface = qe_settings("adsorption", **CHEAP), Surface(from_atoms(ase.io.read(slab)))
    for adsorbate in map(named_adsorbate, ADSORBATES):
        for name, start in surface.placements(adsorbate, RANDOM_SITES, SEED):
            own = folder / f"{adsorbate.name[1:]}-{name}"
            end = settings.plan(start).relax(start, own, FMAX, MAX_EVALUATIONS)
            converged = max_force(end.forces, start.fixed) < FMAX
            anomalies = find_anomalies(start, start.at(end.positions))
            yield Run(adsorbate.name, name, end.evaluations, end.energy, converged, anomalies)


def main() -> None:
    """Run whatever is not finished, and print the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--exhaustive-only", action="store_true", help="run the baseline, and stop")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    write_slab(slab := options.folder / "ScRu110.extxyz")
    for run in exhaustive(slab, options.folder / "exhaustive"):
        print(*run, file=sys.stderr, flush=True)


if __name__ == "__main__":
    main()
