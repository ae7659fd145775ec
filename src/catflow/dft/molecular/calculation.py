"""The calculations that a benchmark makes on one species."""

import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from catflow.core.allocation import megabytes
from catflow.dft.molecular.auxiliary import density_fitting
from catflow.dft.molecular.functionals import mean_field, molecule
from catflow.dft.molecular.heat_maps import heat_maps
from catflow.dft.molecular.ladder import Climb, climb
from catflow.dft.molecular.minimiser import Minimiser
from catflow.dft.molecular.problem import Orbitals, Problem
from catflow.dft.molecular.settings import LEARNED, TOLERANCES, MolecularSettings
from catflow.dft.molecular.stability import way_down
from catflow.dft.molecular.strategies import STRATEGY_A, ladder
from catflow.structures.species import Species

STABILITY_LEVEL = 1  # of the grid on which unstable modes are sought
MAX_INSTABILITIES = 10
MEMORY_SHARE = 0.8  # of a job's, as PySCF only aims at its `max_memory`
# What DIIS has not converged by then is a soft mode of an open shell, along which it crawls.
FIRST_TRY = {"A": replace(STRATEGY_A, max_cycles=25)}


class Descent(NamedTuple):
    """A baseline's SCFs, each of which starts from the one before."""

    climbs: list[Climb]
    instabilities: int | None  # that were followed; None if there was no test
    is_stable: bool | None


class Calculation:
    """One species in one basis. Its functionals share the integrals."""

    def __init__(self, species: Species, settings: MolecularSettings) -> None:
        self.settings, self.mol = settings, molecule(species, settings.basis)
        if (granted := megabytes()) and "PYSCF_MAX_MEMORY" not in os.environ:
            self.mol.max_memory = MEMORY_SHARE * granted
        self.fitting = None if settings.exact else density_fitting(self.mol)

    def problem(self, functional: str, restricted: bool, grid: int | None = None) -> Problem:
        """By default on the grid of the settings."""
        level = self.settings.grid if grid is None else grid
        return Problem(mean_field(self.mol, functional, self.fitting, level, restricted))

    def energy_on(self, functional: str, orbitals: Orbitals) -> tuple[float, np.ndarray | None]:
        """The energy with no SCF, and for a learned functional the heat maps of its features."""
        problem = self.problem(functional, len(orbitals) == 1)
        energy, mf = problem.energy(orbitals), problem.mf
        return energy, heat_maps(mf.features, mf.grids.weights) if functional in LEARNED else None

    def self_consistent(self, functional: str, start: Orbitals, folder: Path) -> Climb:
        """The whole ladder, from another functional's orbitals."""
        problem = self.problem(functional, len(start) == 1)
        tolerances = TOLERANCES["learned" if functional in LEARNED else "libxc"]
        rungs = {name: ladder(self.settings.ladder)[name] for name in self.settings.strategies}
        return climb(problem, start, rungs, tolerances, folder / "ladder.npz")

    def baseline(self, functional: str, folder: Path) -> Descent:
        """Strategy A from a guess, a minimisation if that is slow, and one for each instability."""
        problem, tolerances = self.problem(functional, not self.mol.spin), TOLERANCES["libxc"]
        climbs = [climb(problem, problem.guess(), FIRST_TRY, tolerances, folder / "0.npz")]

        def minimise(start: Orbitals) -> None:
            checkpoint = folder / f"{len(climbs)}.npz"
            climbs.append(climb(problem, start, {"L-BFGS": Minimiser()}, tolerances, checkpoint))

        if not climbs[-1].strategy:
            minimise(climbs[-1].orbitals)
        if not (self.settings.stability and climbs[-1].strategy):
            return Descent(climbs, None, None)
        if not self.mol.spin:
            problem = self.problem(functional, restricted=False)
        coarse = self.problem(functional, False, min(STABILITY_LEVEL, self.settings.grid))
        followed = 0
        while climbs[-1].strategy and (lower := way_down(problem, coarse, climbs[-1].orbitals)):
            if followed == MAX_INSTABILITIES:
                return Descent(climbs, followed, False)
            minimise(lower)
            followed += 1
        return Descent(climbs, followed, bool(climbs[-1].strategy))
