"""Nequix-OMat, evaluated in an order that suits a CPU.

Without its GPU kernels, the nequix package stores the whole tensor product of every edge. Here
the package's layers act on the atoms only, and compiled loops sum over the edges.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import jax
import numba
import numpy as np
from ase import Atoms
from ase.calculators.calculator import Calculator, all_changes
from scipy.interpolate import CubicSpline

from catflow.potentials.compilation import enable_compilation_cache, padded_size
from catflow.potentials.nequix_parts import PBE_TO_RPBE_LENGTH, Convolution, Nequix


class Edges(NamedTuple):
    """Directed pairs of atoms within the cutoff."""

    receivers: np.ndarray  # (edges,)
    senders: np.ndarray  # (edges,)
    distances: np.ndarray  # (edges,)
    harmonics: np.ndarray  # (edges, (lmax + 1)²)


class NequixTeacher(Calculator):
    """Nequix-OMat on coordinates scaled towards RPBE."""

    implemented_properties: ClassVar[list[str]] = ["energy", "forces"]  # type: ignore[misc]

    def __init__(self, weights: Path) -> None:
        super().__init__()
        enable_compilation_cache()
        self._nequix = nequix = Nequix(weights)
        self._layers = [_Layer(nequix.model, layer) for layer in nequix.layers]
        self._harmonics = _Differentiable(nequix.harmonics)

    def calculate(
        self, atoms: Atoms | None = None, properties: Any = None, system_changes: Any = all_changes
    ) -> None:
        """Compute the energy and forces."""
        super().calculate(atoms)
        assert self.atoms is not None
        species, i, j, vectors = self._nequix.graph(self.atoms)
        distances = np.linalg.norm(vectors, axis=1)
        energy, by_distance, by_harmonic = self._energy(
            species, Edges(i, j, distances, self._harmonics(vectors))
        )
        (pull,) = self._harmonics.backward(by_harmonic, vectors)
        pull = (pull + (by_distance / distances)[:, None] * vectors) / PBE_TO_RPBE_LENGTH
        forces = np.zeros((len(species), 3))
        np.add.at(forces, i, pull)
        np.add.at(forces, j, -pull)
        self.results = {"energy": energy, "forces": forces}

    def _energy(self, species: np.ndarray, edges: Edges) -> tuple[float, np.ndarray, np.ndarray]:
        """The energy, and its derivatives by each edge's length and harmonics."""
        features = np.eye(self._nequix.model.n_species, dtype=np.float32)[species]
        backward_passes = []
        for layer in self._layers:
            features, backward = layer(features, edges)
            backward_passes.append(backward)
        by_distance, by_harmonic = np.zeros_like(edges.distances), np.zeros_like(edges.harmonics)
        gradient = np.ones_like(features)
        for backward in reversed(backward_passes):
            gradient = backward(gradient, by_distance, by_harmonic)
        return self._nequix.energy(features, species), by_distance, by_harmonic


class _Differentiable:
    """A JAX function of rows, and its transpose, padded so that few shapes are compiled."""

    def __init__(self, function: Callable[..., jax.Array]) -> None:
        self._forward = jax.jit(lambda *inputs: (function(*inputs),))
        self._backward = jax.jit(lambda gradient, *inputs: jax.vjp(function, *inputs)[1](gradient))

    def __call__(self, *inputs: np.ndarray) -> np.ndarray:
        return self._run(self._forward, inputs)[0]

    def backward(self, gradient: np.ndarray, *inputs: np.ndarray) -> list[np.ndarray]:
        return self._run(self._backward, (gradient, *inputs))

    @staticmethod
    def _run(function: Callable, arrays: tuple[np.ndarray, ...]) -> list[np.ndarray]:
        rows = len(arrays[0])
        padded = [np.zeros((padded_size(rows, 16), a.shape[1]), np.float32) for a in arrays]
        for target, array in zip(padded, arrays, strict=True):
            target[:rows] = array
        return [np.array(result)[:rows] for result in function(*padded)]


class _Layer:
    """One convolution. The last returns each atom's energy."""

    def __init__(self, model: Any, layer: Convolution) -> None:
        self.send, self.update = _Differentiable(layer.send), _Differentiable(layer.update)
        self.width = layer.sums.dim
        self.terms, self.coupling = _tensor_product(layer, model.lmax)
        self.radial, self.radial_mix = _radial_table(layer, model.cutoff)

    def __call__(self, features: np.ndarray, edges: Edges) -> tuple[np.ndarray, Callable]:
        """New features, and the function that takes their gradient back."""
        sent = self.send(features)
        weights = self.radial(edges.distances).astype(np.float32) @ self.radial_mix
        operands = (*edges[:2], self.terms, sent, weights, edges.harmonics @ self.coupling)
        received = np.zeros((len(features), self.width), np.float32)
        _sum_edges(*operands, received)

        def backward(gradient: np.ndarray, by_distance: Any, by_harmonic: Any) -> np.ndarray:
            by_received, skipped = self.update.backward(gradient, received, features)
            by_sent, by_weight, by_coupling = map(np.zeros_like, operands[3:])
            _sum_edges_backward(*operands, by_received, by_sent, by_weight, by_coupling)
            by_distance += ((by_weight @ self.radial_mix.T) * self.radial(edges[2], 1)).sum(axis=1)
            by_harmonic += by_coupling @ self.coupling.T
            return skipped + self.send.backward(by_sent, features)[0]

        return self.update(received, features), backward


def _tensor_product(layer: Convolution, lmax: int) -> tuple[np.ndarray, np.ndarray]:
    """Terms output += coupling × weight × input, over a run of channels each.

    Returns their columns (terms, 4): output, input, weight, and the number of channels; and the
    Clebsch-Gordan coefficients ((lmax + 1)², terms) that turn harmonics into their couplings.
    """
    terms, coupling, weight = [], [], 0
    columns = [part.start for part in layer.sums.slices()]
    for output, index, degree, count, coefficients in layer.products:
        column, total, start = (
            columns[output],
            layer.sums[output].mul,
            layer.inputs.slices()[index].start,
        )
        for a, m in np.argwhere(coefficients.any(axis=1)):
            terms.append((column + m * total, start + a * count, weight, count))
            around = (degree**2, (lmax + 1) ** 2 - (degree + 1) ** 2)
            coupling.append(np.pad(coefficients[a, :, m], around))
        columns[output] += count
        weight += count
    return np.array(terms, np.uint64), np.array(coupling, np.float32).T.copy()


def _radial_table(layer: Convolution, cutoff: float) -> tuple[CubicSpline, np.ndarray]:
    """The layer's many functions of distance, as mixtures of a few."""
    grid = np.linspace(0.05, cutoff, 400, dtype=np.float32)
    shapes, sizes, mix = np.linalg.svd(np.asarray(layer.radial(grid)), full_matrices=False)
    kept = sizes > 1e-6 * sizes[0]
    return CubicSpline(grid, shapes[:, kept] * sizes[kept]), mix[kept]


@numba.njit(fastmath=True, cache=True)
def _sum_edges(
    receivers: Any, senders: Any, terms: Any, sent: Any, weights: Any, coupling: Any, out: Any
) -> None:
    for edge in range(len(receivers)):
        total, x, w = out[receivers[edge]], sent[senders[edge]], weights[edge]
        for term in range(len(terms)):
            o, i, r, factor = terms[term, 0], terms[term, 1], terms[term, 2], coupling[edge, term]
            for c in range(terms[term, 3]):
                total[o + c] += factor * w[r + c] * x[i + c]


@numba.njit(fastmath=True, cache=True)
def _sum_edges_backward(
    receivers: Any,
    senders: Any,
    terms: Any,
    sent: Any,
    weights: Any,
    coupling: Any,
    by_out: Any,
    by_sent: Any,
    by_weight: Any,
    by_coupling: Any,
) -> None:
    for edge in range(len(receivers)):
        g, x, w = by_out[receivers[edge]], sent[senders[edge]], weights[edge]
        by_x, by_w = by_sent[senders[edge]], by_weight[edge]
        for term in range(len(terms)):
            o, i, r, factor = terms[term, 0], terms[term, 1], terms[term, 2], coupling[edge, term]
            total = np.float32(0)
            for c in range(terms[term, 3]):
                gx, gw = g[o + c] * x[i + c], g[o + c] * w[r + c]
                total += gx * w[r + c]
                by_w[r + c] += factor * gx
                by_x[i + c] += factor * gw
            by_coupling[edge, term] = total
