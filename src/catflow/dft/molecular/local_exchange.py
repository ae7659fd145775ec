"""The local exchange of one spin, e(r) = −½ Σ φi(r) φj(r) Vij(r), with both kernels.

Vij is the potential of the pair density φi φj. With slopes v(r), which include the quadrature
weights, the Fock matrix gets M + Mᵀ, where Mμλ = −½ Σ v(r) χμ(r) φj(r) Vλj(r).
"""

from functools import cached_property

import numpy as np
from pyscf import df, gto, lib
from scipy.linalg import cholesky, solve_triangular

from catflow.dft.molecular.auxiliary import BUFFER, OMEGAS, TINY_SLOPE, single
from catflow.dft.molecular.quadrature import Block

NEGLIGIBLE = 1e-9  # a pair density on a block, times the size of its potential
ABSENT = 3e-5  # the norm on a block of a mixture of orbitals, weighted by the slopes


class ExactExchange:
    """The original's algorithm, and the oracle: an integral for every point and pair of functions.

    `densities` serves all spins at once, as they share the integrals.
    """

    def __init__(self, mol: gto.Mole, spins: list[np.ndarray]) -> None:
        self.mol = mol
        self.density = np.array([orbitals @ orbitals.T for orbitals in spins])
        self._fields: dict[int, np.ndarray] = {}  # Σ φj Vλj (spin, kernel, λ, n), by block

    def densities(self, block: Block, values: list[np.ndarray]) -> np.ndarray:
        """e (spin, kernel, n)."""
        weighted = self.density[:, :, block.functions] @ block.values[0]
        fields = np.empty((len(weighted), len(OMEGAS), *weighted.shape[1:]))
        for kernel, omega in enumerate(OMEGAS):
            for start, end in lib.prange(0, len(block.points), 1 + BUFFER // self.mol.nao**2):
                with self.mol.with_range_coulomb(omega):
                    nu = self.mol.intor("int1e_grids", hermi=1, grids=block.points[start:end])
                part = slice(start, end)
                fields[:, kernel, :, part] = np.einsum("abr,sbr->sar", nu.T, weighted[..., part])
        self._fields[block.where.start] = fields
        return -0.5 * np.einsum("sar,skar->skr", weighted, fields)

    def field(self, block: Block, spin: int, values: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """Σ v φj Vλj (λ, n), for slopes (kernel, n)."""
        return np.einsum("kr,kar->ar", slopes, self._fields[block.where.start][spin])


class FittedExchange:
    """Pair densities are fitted with auxiliary functions, whose potentials each block holds.

    The orbitals should be localised, since a block leaves out the pairs that do not reach it.
    Energies are summed in float64 and the potential in float32.
    """

    def __init__(self, fitting: df.DF, spins: list[np.ndarray], with_potential: bool) -> None:
        """The potential takes 4 bytes for each orbital, auxiliary function and basis function."""
        self.spins = [_Fit(orbitals, fitting.get_naoaux(), with_potential) for orbitals in spins]
        start = 0
        for packed in fitting.loop(1 + BUFFER // 8 // len(spins[0]) ** 2):
            integrals, rows = lib.unpack_tril(packed), slice(start, start := start + len(packed))
            for fit in self.spins:
                fit.add(rows, integrals)
        metric = cholesky(fitting.auxmol.intor("int2c2e", hermi=1), lower=True)
        for fit in self.spins:
            fit.solve(metric)

    def densities(self, block: Block, values: list[np.ndarray]) -> np.ndarray:
        """e (spin, kernel, n), for each spin's orbital values (orbital, n)."""
        assert block.potentials is not None
        holes = np.zeros((len(values), *block.potentials.shape[1:]))
        for hole, fit, phi in zip(holes, self.spins, values, strict=True):
            for pairs, i, j in fit.pairs_at(phi):
                hole += fit.pairs[pairs].T @ (phi[i] * phi[j])
        return -0.5 * np.einsum("spr,kpr->skr", holes, block.potentials)

    def field(self, block: Block, spin: int, values: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """Σ v φj Vλj (λ, n), for slopes (kernel, n)."""
        fit, potentials = self.spins[spin], _mixed(block, slopes)
        sizes, mixtures = np.linalg.eigh((values * np.abs(slopes).sum(axis=0)) @ values.T)
        mixtures = mixtures[:, sizes > ABSENT**2].T  # the sum is the same over any rotation of j
        phi, mixtures = single(mixtures @ values), single(mixtures)
        field = np.zeros((len(fit.orbitals), len(block.points)), "f4")
        if not len(phi):
            return field
        for start, end in lib.prange(0, len(field), 1 + BUFFER // 4 // phi.size):
            own = mixtures @ fit.mixed[:, start:end].reshape(len(values), -1)
            each = own.reshape(-1, len(potentials)) @ potentials
            field[start:end] = np.einsum("jar,jr->ar", each.reshape(len(phi), end - start, -1), phi)
        return field

    def occupied_field(
        self, block: Block, spin: int, values: np.ndarray, slopes: np.ndarray
    ) -> np.ndarray:
        """Σ v φj Vij (i, n), which gives M times the orbitals. It also gathers `transposed`."""
        fit, potentials, phi = self.spins[spin], _mixed(block, slopes), single(values)
        field = np.zeros_like(phi)
        for pairs, i, j in fit.pairs_at(values):
            fit.moments[pairs] += (phi[i] * phi[j]) @ potentials.T
            half = 0.5 * (fit.single_pairs[pairs] @ potentials)
            ones = np.eye(len(phi), dtype="f4")
            field += ones[:, i] @ (half * phi[j]) + ones[:, j] @ (half * phi[i])
        return field

    def transposed(self, spin: int) -> np.ndarray:
        """Mᵀ times the orbitals (λ, i), once `occupied_field` has seen every block."""
        fit = self.spins[spin]
        index = lib.square_mat_in_trilu_indices(len(fit.mixed))
        total = np.zeros_like(fit.orbitals)
        for coefficients, pairs in zip(fit.mixed, index, strict=True):
            total += coefficients @ fit.moments[pairs].T
        return -0.5 * total


class _Fit:
    """The fit coefficients of one spin. Pairs have i ≥ j, and those with i > j count twice."""

    def __init__(self, orbitals: np.ndarray, auxiliary: int, with_potential: bool) -> None:
        functions, count = orbitals.shape
        self.orbitals, (self.i, self.j) = orbitals, np.tril_indices(count)
        self.pairs = np.empty((len(self.i), auxiliary))
        self.mixed: np.ndarray = np.empty((count, auxiliary, functions * with_potential), "f4")

    def add(self, rows: slice, integrals: np.ndarray) -> None:
        """Take in those rows of L⁻¹(P|μλ), where L is the Cholesky factor of the metric."""
        half = self.orbitals.T @ integrals
        self.pairs[:, rows] = (half @ self.orbitals)[:, self.i, self.j].T
        if self.mixed.size:
            self.mixed[:, rows] = half.swapaxes(0, 1)

    def solve(self, metric: np.ndarray) -> None:
        """Turn them into the coefficients of the pairs ij, and (j, λ, P) of the pairs jλ."""
        self.sizes = np.linalg.norm(self.pairs, axis=1)
        self.pairs = solve_triangular(metric, self.pairs.T, "T", lower=True, overwrite_b=True).T
        self.pairs *= (1 + (self.i > self.j))[:, None]
        count, auxiliary, functions = self.mixed.shape
        integrals, self.mixed = self.mixed, self.mixed.reshape(count, functions, auxiliary)
        for j in range(count if functions else 0):  # in place, as this is the largest array
            self.mixed[j] = single(solve_triangular(metric, integrals[j], "T", lower=True).T)

    @cached_property
    def single_pairs(self) -> np.ndarray:
        return single(self.pairs)

    @cached_property
    def moments(self) -> np.ndarray:
        """Σ v φi φj νP, so far."""
        return np.zeros_like(self.pairs)

    def pairs_at(self, values: np.ndarray) -> list[tuple[np.ndarray, ...]]:
        """The pairs that matter on a block, in batches: their indices, each i and each j."""
        peaks = np.abs(values).max(axis=1, initial=0)
        kept = np.flatnonzero(peaks[self.i] * peaks[self.j] * self.sizes > NEGLIGIBLE)
        batches = (kept[a:b] for a, b in lib.prange(0, len(kept), BUFFER // values.shape[1]))
        return [(pairs, self.i[pairs], self.j[pairs]) for pairs in batches]


def _mixed(block: Block, slopes: np.ndarray) -> np.ndarray:
    """Both kernels' potentials, weighted by their slopes: (P, n)."""
    assert block.potentials is not None
    return np.einsum("kr,kpr->pr", single(slopes, TINY_SLOPE), block.potentials)
