"""A DFT relaxation whose steps are relaxations on the ML forces, corrected by the DFT ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from catflow.core.errors import CatflowError
from catflow.potentials.checkpoint import Potential
from catflow.relaxation.guide import Guide
from catflow.relaxation.journal import Evaluation, Journal
from catflow.relaxation.trust import trust_region
from catflow.structures.geometry import max_force
from catflow.structures.system import System

SAME_BASIN = 0.01  # eV above the lowest evaluation, within which one that passes ends the run


class Evaluated(Protocol):
    """What a DFT code says of one geometry."""

    @property
    def energy(self) -> float:
        """In eV."""

    @property
    def forces(self) -> np.ndarray:
        """(n, 3) in eV/Å. Those on fixed atoms are never used."""


@dataclass(frozen=True)
class Guided:
    """The evaluation that passed, or else the lowest."""

    positions: np.ndarray  # (n, 3) in Å
    energy: float  # eV
    forces: np.ndarray  # (n, 3) in eV/Å
    evaluations: int  # by DFT, the first and those of earlier runs included
    start_energy: float
    start_fmax: float
    converged: bool


def guided_relaxation(
    system: System,
    potential: Potential,
    evaluate: Callable[[System], Evaluated],
    fmax: float,
    max_evaluations: int,
    journal: Path,
) -> Guided:
    """Relax until `evaluate` gives no force of `fmax` (eV/Å) or more on a free atom.

    Called again with the same start and `journal` file, it repeats no finished evaluation. It
    cannot tell one `evaluate` from another, so give each Hamiltonian its own file.
    """
    potential.require_elements([system])
    guide, book = Guide(system, potential, fmax), Journal(journal, system)
    history = book.evaluations
    if not history:
        book.add(_evaluated(system, evaluate))
    while not (passed := _has_passed(history, system, fmax)) and len(history) < max_evaluations:
        proposal = guide.propose(history)
        found = _evaluated(proposal.system, evaluate)
        book.add(found._replace(misled=proposal.has_misled(found.forces)))
    end = history[-1] if passed else trust_region(history).centre
    start = history[0].energy, max_force(history[0].forces, system.fixed)
    return Guided(end.positions, end.energy, end.forces, len(history), *start, passed)


def _evaluated(system: System, evaluate: Callable[[System], Evaluated]) -> Evaluation:
    result = evaluate(system)
    if not (np.isfinite(result.energy) and np.isfinite(result.forces).all()):
        raise CatflowError(f"{system.label}: DFT gave an energy or forces that are not finite")
    return Evaluation(system.positions, float(result.energy), np.array(result.forces, float))


def _has_passed(history: Sequence[Evaluation], system: System, fmax: float) -> bool:
    """Small forces far above the lowest energy are those of a ridge or of a worse minimum."""
    last, lowest = history[-1], trust_region(history).centre
    return max_force(last.forces, system.fixed) < fmax and last.energy < lowest.energy + SAME_BASIN
