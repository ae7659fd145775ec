"""Coordinates for the rotations between occupied and empty orbitals."""

from collections.abc import Iterable

import numpy as np

from catflow.dft.molecular.problem import Orbitals, orthonormal

SMALLEST_GAP = 0.05  # Hartree


class Rotations:
    """A flat vector X stands for the space of C + V X, where C and V are canonical for `fock`."""

    def __init__(self, orbitals: Orbitals, fock: np.ndarray) -> None:
        self.occupied, self.empty, gaps = [], [], []
        for own, matrix in zip(orbitals, fock, strict=True):
            rest = np.linalg.qr(own, "complete")[0][:, own.shape[1] :]
            (below, turn), (above, other) = (np.linalg.eigh(c.T @ matrix @ c) for c in (own, rest))
            self.occupied.append(own @ turn)
            self.empty.append(rest @ other)
            gaps.append(above[:, None] - below)
        self._shapes = [gap.shape for gap in gaps]
        self.gaps = np.concatenate(gaps, axis=None)  # the diagonal of the Hessian, roughly
        self.stiffness = np.maximum(self.gaps, SMALLEST_GAP)  # the same, as a preconditioner

    def spanned(self, vector: np.ndarray) -> list[np.ndarray]:
        """C + V X for each spin."""
        parts = np.split(vector, np.cumsum(np.prod(self._shapes, axis=1))[:-1])
        pieces = zip(self.occupied, self.empty, parts, self._shapes, strict=True)
        return [occupied + empty @ part.reshape(shape) for occupied, empty, part, shape in pieces]

    def turned(self, vector: np.ndarray) -> Orbitals:
        """The same, made orthonormal."""
        return list(map(orthonormal, self.spanned(vector)))

    def packed(self, columns: Iterable[np.ndarray]) -> np.ndarray:
        """The flat vector of each spin's Vᵀ times its `columns`."""
        parts = [empty.T @ own for empty, own in zip(self.empty, columns, strict=True)]
        return np.concatenate(parts, axis=None)
