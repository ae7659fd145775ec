"""Count the pw.x evaluations that the guided continuation and pw.x's own BFGS need.

    python benchmarks/continuation.py WORK_FOLDER [--bfgs-only]

Repeat the command to resume.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import ase.io
import numpy as np
from ase import Atoms
from ase.build import bcc100, diamond111, fcc100, fcc111, hcp0001
from ase.constraints import FixAtoms
from ase.data import covalent_radii
from tabulate import tabulate

import catflow
from catflow.dft.qe.settings import qe_settings
from catflow.potentials.loading import get_potential
from catflow.relaxation.guided import guided_relaxation
from catflow.structures.adslabs import place
from catflow.structures.convert import from_atoms, to_atoms
from catflow.structures.geometry import max_force
from catflow.structures.system import ADSORBATE, SUBSURFACE, SURFACE, System

FMAX, MAX_EVALUATIONS = 0.03, 60
MODELS = ("starter", "nequix-omat-1")
SETTINGS = qe_settings(ecutwfc=22, ecutrho=110, kpoint_length=10, degauss=0.03)
VACUUM = 4.75  # Å on either side
# The binding atom is at the origin. None is symmetric about the surface normal.
MOLECULES = {
    "SH": [(0, 0, 0), (1.05, 0.45, 0.72)],
    "NH": [(0, 0, 0), (0.35, 0.15, 0.96)],
    "NNH": [(0, 0, 0), (0.20, 0.10, 1.22), (1.05, 0.40, 1.72)],
    "NH2": [(0, 0, 0), (0.85, 0.20, 0.54), (-0.70, 0.45, 0.60)],
    "PH2": [(0, 0, 0), (1.15, 0.30, 0.78), (-0.80, 0.85, 0.81)],
    "NH3": [(0, 0, 0), (0.93, 0.20, 0.37), (-0.64, 0.70, 0.38), (-0.28, -0.90, 0.39)],
}


class Run(NamedTuple):
    """The end of one relaxation."""

    evaluations: int
    energy: float
    converged: bool

    def __str__(self) -> str:
        return f"{self.evaluations}{'' if self.converged else ' (not converged)'}"


def adslab(name: str, slab: Atoms, molecule: str, fixed: int = 1) -> System:
    """The molecule a covalent bond away from a top atom, and off to one side."""
    slab.pbc = True
    is_fixed = slab.positions[:, 2].argsort().argsort() < fixed
    slab.set_tags(np.where(is_fixed, SUBSURFACE, SURFACE))
    slab.set_constraint(FixAtoms(mask=is_fixed))
    top = slab[slab.positions[:, 2].argmax()]
    positions = MOLECULES[molecule]
    adsorbate = Atoms(molecule, positions, tags=[ADSORBATE] * len(positions))
    bond = covalent_radii[[top.number, adsorbate.numbers[0]]].sum()
    site = top.position + bond * np.array([0.45, 0.17, 0.877])
    return from_atoms(place(slab, adsorbate, site), f"{molecule}_{name}")


def adslabs() -> list[System]:
    """Chosen for their cost, which rules out PAW elements. The method was not tuned on them."""
    size = (1, 1, 2)
    return [
        adslab("Zr0001", hcp0001("Zr", size, vacuum=VACUUM), "NH2"),
        adslab("W100", bcc100("W", size, vacuum=VACUUM), "NH3"),
        adslab("Ca111", fcc111("Ca", size, vacuum=VACUUM), "SH"),
        adslab("Si111", diamond111("Si", (1, 1, 4), vacuum=VACUUM), "NH2"),
        adslab("Sc0001", hcp0001("Sc", size, vacuum=VACUUM), "PH2"),
        adslab("Mo100", bcc100("Mo", size, vacuum=VACUUM), "NNH"),
        adslab("Pt100", fcc100("Pt", size, a=4.0, vacuum=VACUUM), "NH"),
        adslab("Sc0001", hcp0001("Sc", size, vacuum=VACUUM), "NH3"),
    ]


def minimum(system: System, model: str, folder: Path) -> System:
    """The model's minimum. It is kept, so that every method starts from the same one."""
    path = folder / f"{model}.traj"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        ase.io.write(path, catflow.relax(to_atoms(system), model))
    return system.at(ase.io.read(path).positions)


def bfgs(initial: System, start: System, folder: Path) -> Run:
    """pw.x's own optimiser."""
    result = SETTINGS.plan(initial).relax(start, folder, FMAX, MAX_EVALUATIONS)
    return Run(result.evaluations, result.energy, max_force(result.forces, start.fixed) < FMAX)


def guided(initial: System, start: System, model: str, folder: Path) -> Run:
    """The guided continuation, with the density kept from each evaluation to the next."""
    calculation = SETTINGS.plan(initial)
    evaluate = partial(calculation.single_point, folder=folder, keep_density=True)
    potential, journal = get_potential(model), folder / "journal.json"
    result = guided_relaxation(start, potential, evaluate, FMAX, MAX_EVALUATIONS, journal)
    calculation.clean(folder)
    return Run(result.evaluations, result.energy, result.converged)


def report(model: str, runs: Mapping[str, Mapping[str, Run]]) -> None:
    """A table of evaluations, and how the guided runs compare with each kind of BFGS run."""
    methods = ("initial", f"bfgs-{model}", f"guided-{model}")
    rows = [[name, *(str(by_method[m]) for m in methods)] for name, by_method in runs.items()]
    print(f"\n{tabulate(rows, ['adslab', *methods], 'github')}")
    ours = [by_method[methods[2]] for by_method in runs.values()]
    for method in methods[:2]:
        theirs = [by_method[method] for by_method in runs.values()]
        counts = np.array([[run.evaluations for run in side] for side in (ours, theirs)])
        higher = np.array([a.energy - b.energy for a, b in zip(ours, theirs, strict=True)])
        print(
            f"against {method}: {counts[0].sum()} / {counts[1].sum()} evaluations = "
            f"{counts[0].sum() / counts[1].sum():.2f} "
            f"(median {np.median(counts[0] / counts[1]):.2f}); energy higher by a median of "
            f"{np.median(higher):+.3f} eV ({higher.min():+.3f} to {higher.max():+.3f})"
        )


def relaxations(system: System, folder: Path, bfgs_only: bool) -> Iterator[tuple[str, Run]]:
    """Each method's name and run."""
    yield "initial", bfgs(system, system, folder / "initial")
    for model in MODELS:
        start = minimum(system, model, folder)
        yield f"bfgs-{model}", bfgs(system, start, folder / f"bfgs-{model}")
        if not bfgs_only:
            yield f"guided-{model}", guided(system, start, model, folder / f"guided-{model}")


def main() -> None:
    """Run whatever is not finished, and print the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--bfgs-only", action="store_true", help="run the baselines, and stop")
    options = parser.parse_args()
    runs: dict[str, dict[str, Run]] = defaultdict(dict)
    for system in adslabs():
        for method, run in relaxations(system, options.folder / system.id, options.bfgs_only):
            runs[system.id][method] = run
            print(system.id, method, run, f"{run.energy:.3f} eV", file=sys.stderr, flush=True)
    if not options.bfgs_only:
        for model in MODELS:
            report(model, runs)


if __name__ == "__main__":
    main()
