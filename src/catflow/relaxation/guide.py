"""Choosing the next geometry of a guided relaxation, from the evaluations so far alone."""

import logging
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from catflow.potentials.calculator import backend_of
from catflow.potentials.checkpoint import Potential
from catflow.relaxation.correction import Correction
from catflow.relaxation.journal import Evaluation
from catflow.relaxation.pairs import Pairs
from catflow.relaxation.quasi_newton import Field, descend, limited, updated
from catflow.relaxation.trust import trust_region
from catflow.structures.system import System

log = logging.getLogger(__name__)

AIM = 0.3  # of `fmax`, to which the corrected forces are relaxed
STRIKES, RECENT = 2, 4  # quasi-Newton leads if the model misled in so many of so many last steps
MAX_FITTED = 1500  # force components in the correction, whose cost goes with their cube


class Proposal(NamedTuple):
    """A geometry, and the flat forces on its free atoms that each method expects."""

    system: System
    by_model: np.ndarray | None  # None if the model gave no answer
    by_quasi_newton: np.ndarray

    def has_misled(self, forces: np.ndarray) -> bool:
        """Whether quasi-Newton came nearer to these DFT forces (n, 3) than the model did."""
        if self.by_model is None:
            return True
        errors = np.array([self.by_model, self.by_quasi_newton]) - _flat(self.system, forces)
        return bool(np.linalg.norm(errors[0]) > np.linalg.norm(errors[1]))


class _NoAnswerError(Exception):
    """The model failed, or gave forces that are not finite."""


class Guide:
    """Relaxes on the corrected model, or takes a quasi-Newton step while the model misleads."""

    def __init__(self, system: System, potential: Potential, fmax: float) -> None:
        self._system, self._fmax = system, fmax
        self._backend = backend_of(potential)

    def propose(self, history: Sequence[Evaluation]) -> Proposal:
        """The model is asked about a quasi-Newton step too, so that it can win back the lead."""
        centre, radius = trust_region(history)
        origin = self._system.at(centre.positions)
        pairs, forces = Pairs(origin), _flat(origin, centre.forces)
        springs = pairs.spring_hessian()
        hessian = _learned(springs, origin, history)
        move, expected = limited(np.linalg.solve(hessian, forces), radius), None
        try:
            field = self._corrected(origin, pairs, history)
            if sum(evaluation.misled for evaluation in history[-RECENT:]) < STRIKES:
                move = descend(field, springs, radius, AIM * self._fmax)
            expected = field(move)
        except _NoAnswerError as error:
            log.warning("%s: a step without the model (%s)", origin.label, error)
        return Proposal(_moved(origin, move), expected, forces - hessian @ move)

    def _corrected(self, origin: System, pairs: Pairs, history: Sequence[Evaluation]) -> Field:
        """The model's forces, with a correction fitted to the nearest evaluations."""
        moves = np.array([_flat(origin, e.positions - origin.positions) for e in history])
        nearest = np.linalg.norm(moves, axis=1).argsort()[: max(MAX_FITTED // moves.shape[1], 3)]
        correction = Correction(
            pairs,
            [moves[k] for k in nearest],
            [self._model_forces(origin.at(history[k].positions)) for k in nearest],
            [_flat(origin, history[k].forces) for k in nearest],
        )
        return lambda move: correction(move, self._model_forces(_moved(origin, move)))

    def _model_forces(self, system: System) -> np.ndarray:
        (answer,) = self._backend.predict([system])
        if isinstance(answer, str):
            raise _NoAnswerError(answer)
        if not np.isfinite(forces := _flat(system, answer.forces)).all():
            raise _NoAnswerError("its forces are not finite")
        return forces


def _learned(hessian: np.ndarray, system: System, history: Sequence[Evaluation]) -> np.ndarray:
    for before, after in pairwise(history):
        move, drop = after.positions - before.positions, before.forces - after.forces
        hessian = updated(hessian, _flat(system, move), _flat(system, drop))
    return hessian


def _flat(system: System, vectors: np.ndarray) -> np.ndarray:
    return vectors[~system.fixed].ravel()


def _moved(system: System, move: np.ndarray) -> System:
    positions = system.positions.copy()
    positions[~system.fixed] += move.reshape(-1, 3)
    return system.at(positions)
