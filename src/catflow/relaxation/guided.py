"""A DFT relaxation whose steps are relaxations on the ML forces, corrected by the DFT ones."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Protocol

import numpy as np

from catflow.core.errors import CatflowError
from catflow.potentials.backends import AseBackend, Backend
from catflow.potentials.calculator import GNSCalculator
from catflow.potentials.checkpoint import Checkpoint, Potential
from catflow.relaxation.correction import Correction
from catflow.relaxation.journal import Evaluation, Journal
from catflow.relaxation.pairs import Pairs
from catflow.relaxation.quasi_newton import descend, limited, longest, updated
from catflow.structures.geometry import max_force
from catflow.structures.system import System

log = logging.getLogger(__name__)

FIRST_RADIUS, MIN_RADIUS, MAX_RADIUS = 0.3, 0.02, 0.6  # Å that one atom may move in one step
ENERGY_NOISE = 1e-3  # eV by which a step may rise and still be gone on from
AIM = 0.3  # of `fmax`, to which the corrected forces are relaxed
STRIKES = 2  # times in a row that the model may mislead before quasi-Newton takes over
MAX_FITTED = 2000  # force components in the correction, whose cost goes with their cube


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
    book = Journal(journal, system)
    history = book.evaluations
    if not history:
        book.add(_evaluated(system, evaluate))
    model = _Model(potential)
    while True:
        best = _best(history)
        converged = max_force(best.forces, system.fixed) < fmax
        if converged or len(history) >= max_evaluations:
            start = history[0].energy, max_force(history[0].forces, system.fixed)
            return Guided(best.positions, best.energy, best.forces, len(history), *start, converged)
        book.add(_Step(system, model, history).take(evaluate, fmax))


class _NoAnswerError(Exception):
    """The model failed, or gave forces that are not finite."""


class _Model:
    """The ML forces on the free atoms. Those at evaluated geometries are computed once."""

    def __init__(self, potential: Potential) -> None:
        model = potential.force_field
        is_gns = isinstance(model, Checkpoint)
        self._backend: Backend = AseBackend(GNSCalculator(model)) if is_gns else model.load()
        self._known: dict[str, np.ndarray] = {}

    def forces(self, system: System) -> np.ndarray:
        (answer,) = self._backend.predict([system])
        if isinstance(answer, str) or not np.isfinite(answer.forces).all():
            raise _NoAnswerError(answer if isinstance(answer, str) else "forces are not finite")
        return answer.forces[~system.fixed].ravel()

    def remembered(self, system: System) -> np.ndarray:
        if system.geometry_hash not in self._known:
            self._known[system.geometry_hash] = self.forces(system)
        return self._known[system.geometry_hash]


class _Step:
    """One step from the best geometry so far. It depends on the history alone."""

    def __init__(self, system: System, model: _Model, history: Sequence[Evaluation]) -> None:
        best, self.free = _best(history), ~system.fixed
        self.origin, self.model, self.history = system.at(best.positions), model, history
        self.pairs, self.radius = Pairs(self.origin), _radius(history)
        self.moves = [(e.positions - best.positions)[self.free].ravel() for e in history]
        self.forces = [e.forces[self.free].ravel() for e in history]
        self.force = best.forces[self.free].ravel()

    def take(self, evaluate: Callable[[System], Evaluated], fmax: float) -> Evaluation:
        hessian = self._quasi_newton_hessian()
        move = limited(np.linalg.solve(hessian, self.force), self.radius)
        is_trusted = sum(e.misled for e in self.history[-STRIKES:]) < STRIKES
        try:
            field = self._corrected_forces()
            if is_trusted:
                move = descend(field, self.pairs.spring_hessian(), self.radius, AIM * fmax)
            expected = field(move)
        except _NoAnswerError as error:
            log.warning("%s: a quasi-Newton step, as %s", self.origin.label, error)
            expected = np.full_like(move, np.inf)
        found = _evaluated(self._moved(move), evaluate)
        forces = found.forces[self.free].ravel()
        errors = np.linalg.norm([expected - forces, self.force - hessian @ move - forces], axis=1)
        return found._replace(misled=bool(errors[0] > errors[1]))

    def _moved(self, move: np.ndarray) -> System:
        positions = self.origin.positions.copy()
        positions[self.free] += move.reshape(-1, 3)
        return self.origin.at(positions)

    def _quasi_newton_hessian(self) -> np.ndarray:
        hessian = self.pairs.spring_hessian()
        for (x0, f0), (x1, f1) in pairwise(zip(self.moves, self.forces, strict=True)):
            hessian = updated(hessian, x1 - x0, f0 - f1)
        return hessian

    def _corrected_forces(self) -> Callable[[np.ndarray], np.ndarray]:
        count = max(MAX_FITTED // len(self.force), 3)
        nearest = np.argsort(np.linalg.norm(self.moves, axis=1))[:count]
        correction = Correction(
            self.pairs,
            [self.moves[k] for k in nearest],
            [self.model.remembered(self.origin.at(self.history[k].positions)) for k in nearest],
            [self.forces[k] for k in nearest],
        )
        return lambda move: correction(move, self.model.forces(self._moved(move)))


def _evaluated(system: System, evaluate: Callable[[System], Evaluated]) -> Evaluation:
    result = evaluate(system)
    if not (np.isfinite(result.energy) and np.isfinite(result.forces[~system.fixed]).all()):
        raise CatflowError(f"{system.label}: DFT gave an energy or forces that are not finite")
    return Evaluation(system.positions, float(result.energy), np.array(result.forces, float))


def _best(history: Sequence[Evaluation]) -> Evaluation:
    """The latest that is as low as any, within the noise."""
    lowest = min(e.energy for e in history)
    return next(e for e in reversed(history) if e.energy <= lowest + ENERGY_NOISE)


def _radius(history: Sequence[Evaluation]) -> float:
    """It grows after a long step downhill, and is half of a step that went uphill."""
    radius = FIRST_RADIUS
    for count, step in enumerate(history[1:], 1):
        origin = _best(history[:count])
        length = longest(step.positions - origin.positions)
        is_uphill = step.energy > origin.energy + ENERGY_NOISE
        radius = length / 2 if is_uphill else max(radius, 1.5 * length)
        radius = min(max(radius, MIN_RADIUS), MAX_RADIUS)
    return radius
