"""DM21's exchange-correlation energy and potential for one density, on a grid."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dpstrf

from catflow.core.errors import InputError
from catflow.dft.molecular import network
from catflow.dft.molecular.auxiliary import TINY_SLOPE, single
from catflow.dft.molecular.local_exchange import ExactExchange, FittedExchange
from catflow.dft.molecular.network import EXCHANGE, RHO, SIGMA, TAU, Weights
from catflow.dft.molecular.quadrature import Block, Quadrature


def local_orbitals(density: np.ndarray) -> np.ndarray:
    """L with L Lᵀ = `density`. Pivoted Cholesky vectors are localised orbitals."""
    factor, pivots, rank, _ = dpstrf(density, tol=1e-12, lower=True)
    orbitals = np.tril(factor)[np.argsort(pivots), :rank]
    if np.abs(orbitals @ orbitals.T - density).max() > 1e-6:
        raise InputError("DM21 needs a real, symmetric density matrix with no negative occupation")
    return orbitals


class Integration:
    """`spins` has the orbitals of α and β, or only those of α if the two are the same."""

    def __init__(
        self,
        weights: Weights,
        grid: Quadrature,
        spins: list[np.ndarray],
        exchange: ExactExchange | FittedExchange,
    ) -> None:
        self.weights, self.grid, self.spins, self.exchange = weights, grid, spins, exchange
        points = len(grid.weights)
        self.features = np.empty((network.FEATURES, points))
        self._gradients = np.empty((2, 3, points))  # of ρα and ρβ
        for block in grid:
            self._add_features(block)
        both = np.array([self._gradients.sum(axis=0), *self._gradients])
        self.features[SIGMA] = (both**2).sum(axis=1)

    def energy(self) -> float:
        """E_xc. It takes half the time if no potential has been asked for."""
        if "_derivatives" in vars(self):
            return self._derivatives[0]
        return float(self.grid.weights @ network.energy_density(self.weights, self.features))

    def matrices(self) -> np.ndarray:
        """The potential (spin, basis function, basis function). Within a block it is float32."""
        size = len(self.spins[0])
        total = np.zeros((len(self.spins), size, size))
        for block in self.grid:
            values, own = single(block.values), block.functions
            for spin, semilocal, slopes in self._slopes(block):
                acted = _acted_on(values, single(semilocal, TINY_SLOPE))
                total[spin][np.ix_(own, own)] += _paired(values, acted)
                orbitals = self.spins[spin][own].T @ block.values[0]
                total[spin][own] -= values[0] @ self.exchange.field(block, spin, orbitals, slopes).T
        return (total + total.swapaxes(1, 2)) / 2

    def columns(self) -> list[np.ndarray]:
        """For each spin, the potential times its orbitals: all that the SCF's solution rests on.

        That is less work than `matrices`, by the ratio of basis functions to orbitals.
        """
        assert isinstance(self.exchange, FittedExchange)
        totals = [np.zeros_like(orbitals) for orbitals in self.spins]
        for block in self.grid:
            for spin, semilocal, slopes in self._slopes(block):
                orbitals = block.orbitals(self.spins[spin])
                acted = _acted_on(orbitals, semilocal)
                acted[0] -= 0.5 * self.exchange.occupied_field(block, spin, orbitals[0], slopes)
                totals[spin][block.functions] += _paired(block.values, acted)
        return [total + self.exchange.transposed(spin) for spin, total in enumerate(totals)]

    def _add_features(self, block: Block) -> None:
        """With one spin, what is assigned here goes to both."""
        orbitals, own = [block.orbitals(own) for own in self.spins], self.features[:, block.where]
        density = np.array([np.einsum("ir,xir->xr", phi[0], phi) for phi in orbitals])
        own[RHO], self._gradients[:, :, block.where] = density[:, 0], 2 * density[:, 1:]
        own[TAU] = [0.5 * np.einsum("xir,xir->r", phi[1:], phi[1:]) for phi in orbitals]
        exchange = self.exchange.densities(block, [phi[0] for phi in orbitals])
        own[EXCHANGE] = np.vstack([exchange[0], exchange[-1]])

    @cached_property
    def _derivatives(self) -> tuple[float, np.ndarray]:
        """E_xc, and its derivatives (spin, 7, n) by ρ, ∇ρ, τ and the two local exchanges."""
        density, slopes = network.energy_density_and_slopes(self.weights, self.features)
        sigma = slopes[SIGMA]
        by_gradient = sigma[0] * self._gradients.sum(axis=0) + sigma[1:, None] * self._gradients
        parts = slopes[RHO, None], 2 * by_gradient, slopes[TAU, None]
        by_spin = np.hstack([*parts, slopes[EXCHANGE].reshape(2, 2, -1)]) * self.grid.weights
        if len(self.spins) == 1:  # the network is not symmetric in the spins
            by_spin = by_spin.mean(axis=0, keepdims=True)
        return float(self.grid.weights @ density), by_spin

    def _slopes(self, block: Block) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        for spin, slopes in enumerate(self._derivatives[1][:, :, block.where]):
            yield spin, slopes[:5], slopes[5:]


def _acted_on(functions: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """What a basis function's value and gradient must multiply to give the semilocal potential."""
    acted = functions * (0.5 * slopes[4])
    acted[0] = np.einsum("xir,xr->ir", functions, slopes[:4])
    acted[1:] += functions[0] * slopes[1:4, None]
    return acted


def _paired(values: np.ndarray, acted: np.ndarray) -> np.ndarray:
    return (values @ acted.swapaxes(1, 2)).sum(axis=0)
