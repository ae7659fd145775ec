"""DFT's forces minus the model's, as a Gaussian process over the geometries seen so far."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.sparse import csr_array, eye_array

from catflow.relaxation.pairs import Pairs

POWER = 1.0
LENGTHS = {"pair": 0.1, "atom": 0.2, "rough": 0.3}
# pair, atom, offset, rough, scale, noise
AMPLITUDES = np.array([0.3, 0.3, 0.03, 0.02, 0.15, 0.002])
SPREAD = 0.7


class Point(NamedTuple):
    """A geometry as the kernels see it."""

    move: np.ndarray  # (coordinates,)
    model_forces: np.ndarray  # (coordinates,)
    nearness: np.ndarray  # (pairs,), the inverse distances
    jacobian: np.ndarray  # (pairs, coordinates), of `nearness`


class Correction:
    """Fitted to the DFT forces at `moves`, where the model gives `model_forces`."""

    def __init__(
        self,
        pairs: Pairs,
        moves: Sequence[np.ndarray],
        model_forces: Sequence[np.ndarray],
        forces: Sequence[np.ndarray],
    ) -> None:
        self._pairs = pairs
        self._each_pair = eye_array(pairs.atoms.shape[0], format="csr")
        self._points = [self._point(*known) for known in zip(moves, model_forces, strict=True)]
        errors = np.concatenate(forces) - np.concatenate(model_forces)
        every = np.eye(len(moves[0]))
        terms = np.block([[self._terms(a, b, every) for b in self._points] for a in self._points])
        terms = np.concatenate([terms, np.eye(len(errors))[None]])
        variances = _likeliest_variances(terms, errors)
        weights = np.linalg.solve(np.tensordot(variances, terms, 1), errors)
        self._variances, self._weights = variances[:-1], weights.reshape(len(moves), -1, 1)

    def __call__(self, move: np.ndarray, model_forces: np.ndarray) -> np.ndarray:
        """The expected DFT forces."""
        here, known = self._point(move, model_forces), zip(self._points, self._weights, strict=True)
        terms = np.sum([self._terms(here, point, weights) for point, weights in known], axis=0)
        return model_forces + self._variances @ terms[..., 0]

    def _point(self, move: np.ndarray, model_forces: np.ndarray) -> Point:
        distances, jacobian = self._pairs.distances(move)
        slope = -(distances ** (-POWER - 1))
        return Point(move, model_forces, distances**-POWER / POWER, slope[:, None] * jacobian)

    def _terms(self, a: Point, b: Point, right: np.ndarray) -> np.ndarray:
        """Each term's covariance of the errors at `a` with those at `b`, times `right`."""
        return np.array(
            [
                _energy_term(a, b, right, self._each_pair, LENGTHS["pair"]),
                _energy_term(a, b, right, self._pairs.atoms, LENGTHS["atom"]),
                right,
                _matern(np.linalg.norm(a.move - b.move) / LENGTHS["rough"]) * right,
                np.outer(a.model_forces, b.model_forces @ right),
            ]
        )


def _matern(r: float) -> float:
    return (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r)


def _energy_term(
    a: Point, b: Point, right: np.ndarray, groups: csr_array, length: float
) -> np.ndarray:
    """For an energy that is a sum of smooth functions, each of one group's inverse distances."""
    apart = (a.nearness - b.nearness) / length
    likeness = np.exp(-0.5 * (groups.T @ apart**2))
    pulled = b.jacobian @ right
    along = groups @ (likeness[:, None] * (groups.T @ (apart[:, None] * pulled)))
    return a.jacobian.T @ ((groups @ likeness)[:, None] * pulled - apart[:, None] * along)


def _likeliest_variances(terms: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Maximise the marginal likelihood, with a log-normal prior around `AMPLITUDES`."""

    def cost(logs: np.ndarray) -> tuple[float, np.ndarray]:
        variances = (AMPLITUDES * np.exp(logs)) ** 2
        factor = cho_factor(np.tensordot(variances, terms, 1))
        inverse = cho_solve(factor, np.eye(len(errors)))
        weights = inverse @ errors
        misfit = errors @ weights / 2 + np.log(factor[0].diagonal()).sum()
        slopes = variances * np.tensordot(terms, inverse - np.outer(weights, weights), 2)
        return misfit + logs @ logs / (2 * SPREAD**2), slopes + logs / SPREAD**2

    start = np.zeros(len(terms))
    options = {"maxfun": 20, "ftol": 1e-3}
    found = minimize(cost, start, jac=True, bounds=[(-3, 3)] * len(terms), options=options)
    return (AMPLITUDES * np.exp(found.x)) ** 2
