"""Interatomic distances as functions of the free atoms' coordinates."""

import numpy as np
from ase.data import covalent_radii
from scipy.sparse import csr_array

from catflow.relaxation.springs import BENDING, TETHER, bond_stiffness
from catflow.structures.geometry import pairs_within
from catflow.structures.system import System

CUTOFF = 5.0  # Å


class Pairs:
    """The pairs of a system that a move can change. A move is flat (3 × free atoms), in Å."""

    def __init__(self, system: System) -> None:
        i, j, vectors = pairs_within(system, CUTOFF)
        kept = (i < j) & ~(system.fixed[i] & system.fixed[j])
        i, j, self._vectors = i[kept], j[kept], vectors[kept]
        self.bonds = covalent_radii[system.numbers[i]] + covalent_radii[system.numbers[j]]
        rows, signs = np.tile(np.arange(len(i)), 2), np.repeat([-1.0, 1.0], len(i))
        ends = csr_array((signs, (rows, np.concatenate([i, j]))), shape=(len(i), len(system)))
        self.atoms = abs(ends)  # (pairs, atoms), 1 at both ends of a pair
        self._ends = ends[:, ~system.fixed].toarray()

    def distances(self, move: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distances (pairs,) after a move, and their Jacobian (pairs, coordinates)."""
        vectors = self._vectors + self._ends @ move.reshape(-1, 3)
        distances = np.linalg.norm(vectors, axis=1)
        jacobian = self._ends[:, :, None] * (vectors / distances[:, None])[:, None]
        return distances, jacobian.reshape(len(distances), len(move))

    def spring_hessian(self) -> np.ndarray:
        """That of `springs.Springs` as a dense matrix, in eV/Å²."""
        size = 3 * self._ends.shape[1]
        distances, jacobian = self.distances(np.zeros(size))
        stiffness = bond_stiffness(distances, self.bonds)
        bending = np.kron(self._ends.T * stiffness @ self._ends, np.eye(3))
        return jacobian.T * stiffness @ jacobian + BENDING * bending + TETHER * np.eye(size)
