"""A mean-field object as a function of orbitals, in an orthonormal basis."""

from contextlib import nullcontext
from typing import Any

import numpy as np

Orbitals = list[np.ndarray]  # the occupied ones (function, orbital) of α and β, or of α alone


class Problem:
    """Orbitals and Fock matrices are in Löwdin's basis, which is the same on every machine."""

    def __init__(self, mf: Any) -> None:
        self.mf, self.core = mf, mf.get_hcore()
        self.counts = mf.mol.nelec if mf.istype("UHF") else mf.mol.nelec[:1]
        self.filling = 2 / len(self.counts)  # electrons in an orbital
        values, vectors = np.linalg.eigh(mf.get_ovlp())
        self.basis = vectors / np.sqrt(values) @ vectors.T

    def evaluate(self, orbitals: Orbitals) -> tuple[float, np.ndarray]:
        """The energy, and the Fock matrices (spin, n, n)."""
        return self._at(self.density(orbitals))

    def energy(self, orbitals: Orbitals) -> float:
        """It can be quicker than `evaluate`."""
        return float(self.mf.energy_tot(self.density(orbitals), self.core))

    def guess(self) -> Orbitals:
        """From the Fock matrix of PySCF's superposition of atoms."""
        return self.aufbau(self._at(self.mf.get_init_guess())[1])

    def aufbau(self, fock: np.ndarray) -> Orbitals:
        """The lowest orbitals of each spin."""
        vectors = np.linalg.eigh(fock)[1]
        return [own[:, :count] for own, count in zip(vectors, self.counts, strict=True)]

    def density(self, orbitals: Orbitals) -> np.ndarray:
        """PySCF's density matrix, tagged with the orbitals that make its exchange quick."""
        width = max(self.counts)
        padded = [np.pad(self.basis @ own, [(0, 0), (0, width - own.shape[1])]) for own in orbitals]
        occupations = self.filling * (np.arange(width) < np.array(self.counts)[:, None])
        spins = slice(None) if len(self.counts) == 2 else 0
        return self.mf.make_rdm1(np.array(padded)[spins], occupations[spins])

    def commutators(self, orbitals: Orbitals, fock: np.ndarray) -> np.ndarray:
        """They vanish at a solution, and their norm is that of PySCF's orbital gradient."""
        half = fock @ projectors(orbitals)
        return (half - half.swapaxes(1, 2)) * (self.filling / np.sqrt(2))

    def _at(self, density: np.ndarray) -> tuple[float, np.ndarray]:
        with getattr(self.mf, "steering", nullcontext)():
            potential = self.mf.get_veff(self.mf.mol, density)
        fock = self.basis @ (self.core + np.asarray(potential)) @ self.basis
        energy = self.mf.energy_tot(density, self.core, potential)
        return float(energy), fock.reshape(-1, *self.core.shape)


def projectors(orbitals: Orbitals) -> np.ndarray:
    """Onto the occupied space of each spin."""
    return np.array([own @ own.T for own in orbitals])


def spin_squared(orbitals: Orbitals) -> float:
    """⟨S²⟩ of the determinant."""
    alpha, beta = orbitals[0], orbitals[-1]
    spin = (alpha.shape[1] - beta.shape[1]) / 2
    return max(0.0, float(spin * (spin + 1) + beta.shape[1] - ((alpha.T @ beta) ** 2).sum()))


def orthonormal(vectors: np.ndarray) -> np.ndarray:
    """The same space."""
    return np.linalg.qr(vectors)[0]
