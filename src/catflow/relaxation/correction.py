"""DFT's forces minus the model's, as a Gaussian process over the geometries seen so far.

Most of it is the gradient of an energy of inverse distances, so what has been learned about a
bond turns with the bond. The constants were chosen with one ML model standing in for DFT and
another guiding; the optimum is broad.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.sparse import csr_array, eye_array

from catflow.relaxation.pairs import Pairs

# The usual size of each term. The fit moves it by factors of about exp(SPREAD).
AMPLITUDES = {
    "pair": 0.27,  # an energy for each pair of atoms
    "atom": 0.33,  # one for each atom's neighbourhood
    "whole": 0.8,  # one for the whole structure
    "rough": 0.015,  # eV/Å that are no energy's gradient, as a GNS has them
    "scale": 0.1,  # a share of the model's forces, for a model that is too soft or too stiff
    "noise": 0.002,  # eV/Å from the SCF
}
SPREAD = 0.7
ENERGY_RANGES = 0.1, 0.15, 0.8  # in 1/Å of `nearness`, over which the three energies vary
ROUGH_RANGE = 0.5  # Å


class Point(NamedTuple):
    """A geometry as the covariances see it."""

    move: np.ndarray  # (coordinates,)
    model_forces: np.ndarray  # (coordinates,)
    nearness: np.ndarray  # (pairs,), √(bond / distance³)
    jacobian: np.ndarray  # (pairs, coordinates), of `nearness`


class Correction:
    """Fitted to the DFT `forces` at `moves`, where the model gives `model_forces`.

    All are flat and of the free atoms only, as in `Pairs`.
    """

    def __init__(
        self,
        pairs: Pairs,
        moves: Sequence[np.ndarray],
        model_forces: Sequence[np.ndarray],
        forces: Sequence[np.ndarray],
    ) -> None:
        self._pairs, count = pairs, len(pairs.bonds)
        self._groups = eye_array(count, format="csr"), pairs.atoms, csr_array(np.ones((count, 1)))
        self._points = [self._point(*known) for known in zip(moves, model_forces, strict=True)]
        errors = np.concatenate(forces) - np.concatenate(model_forces)
        every = np.eye(len(moves[0]))
        terms = np.block([[self._terms(a, b, every) for b in self._points] for a in self._points])
        terms = np.concatenate([terms, np.eye(len(errors))[None]])
        variances = _likeliest_variances(terms, errors)
        weights = np.linalg.solve(np.tensordot(variances, terms, 1), errors)
        self._variances, self._weights = variances[:-1], weights.reshape(len(moves), -1, 1)

    def __call__(self, move: np.ndarray, model_forces: np.ndarray) -> np.ndarray:
        """The DFT forces that are expected after a move."""
        here, known = self._point(move, model_forces), zip(self._points, self._weights, strict=True)
        terms = np.sum([self._terms(here, point, weights) for point, weights in known], axis=0)
        return model_forces + self._variances @ terms[..., 0]

    def _point(self, move: np.ndarray, model_forces: np.ndarray) -> Point:
        distances, jacobian = self._pairs.distances(move)
        nearness = np.sqrt(self._pairs.bonds / distances**3)
        slope = -1.5 * nearness / distances
        return Point(move, model_forces, nearness, slope[:, None] * jacobian)

    def _terms(self, a: Point, b: Point, right: np.ndarray) -> np.ndarray:
        """The covariance of the errors at `a` and at `b`, times `right`, for all but the noise."""
        kinds = zip(self._groups, ENERGY_RANGES, strict=True)
        energies = [_energy_term(a, b, right, groups, length) for groups, length in kinds]
        apart = np.sqrt(3) * np.linalg.norm(a.move - b.move) / ROUGH_RANGE
        rough = (1 + apart) * np.exp(-apart) * right  # Matérn's
        return np.array([*energies, rough, np.outer(a.model_forces, b.model_forces @ right)])


def _energy_term(
    a: Point, b: Point, right: np.ndarray, groups: csr_array, length: float
) -> np.ndarray:
    """∂²k/∂a∂b, where k sums a Gaussian kernel over `groups` (pairs, groups) of pairs."""
    apart = (a.nearness - b.nearness) / length
    likeness = np.exp(-0.5 * (groups.T @ apart**2))
    pulled = b.jacobian @ right
    along = groups @ (likeness[:, None] * (groups.T @ (apart[:, None] * pulled)))
    return a.jacobian.T @ ((groups @ likeness)[:, None] * pulled - apart[:, None] * along)


def _likeliest_variances(terms: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Maximise the marginal likelihood, with a log-normal prior around `AMPLITUDES`."""
    usual = np.array(list(AMPLITUDES.values()))

    def cost(logs: np.ndarray) -> tuple[float, np.ndarray]:
        variances = (usual * np.exp(logs)) ** 2
        factor = cho_factor(np.tensordot(variances, terms, 1))
        inverse = cho_solve(factor, np.eye(len(errors)))
        weights = inverse @ errors
        misfit = errors @ weights / 2 + np.log(factor[0].diagonal()).sum()
        slopes = variances * np.tensordot(terms, inverse - np.outer(weights, weights), 2)
        return misfit + logs @ logs / (2 * SPREAD**2), slopes + logs / SPREAD**2

    bounds, options = [(-3, 3)] * len(usual), {"maxfun": 20, "ftol": 1e-3}
    found = minimize(cost, np.zeros(len(usual)), jac=True, bounds=bounds, options=options)
    return (usual * np.exp(found.x)) ** 2
