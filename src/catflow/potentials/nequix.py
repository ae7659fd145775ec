"""Nequix-OMat (atomicarchitects/nequix, MIT), evaluated in an order that suits a CPU.

Without its GPU kernels, the nequix package stores the whole tensor product of every edge. Here
the package's layers act on the atoms only, and compiled loops sum over the edges.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import e3nn_jax as e3nn
import jax
import jax.numpy as jnp
import numba
import numpy as np
from ase import Atoms
from ase.calculators.calculator import Calculator, all_changes
from nequix.model import bessel_basis, load_model, polynomial_cutoff
from scipy.interpolate import CubicSpline

from catflow.potentials.compilation import enable_compilation_cache, padded_size
from catflow.structures.convert import as_given
from catflow.structures.geometry import pairs_within

# Nequix is trained on PBE, whose bonds are about 1 % shorter than those of RPBE.
PBE_TO_RPBE_LENGTH = 1.01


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
        model, config = load_model(str(weights))
        self._model = model
        self._species = {number: i for i, number in enumerate(sorted(config["atomic_numbers"]))}
        self._layers = [_Layer(model, layer) for layer in model.layers]
        harmonics = partial(e3nn.spherical_harmonics, e3nn.s2_irreps(model.lmax), normalize=True)
        self._harmonics = _Differentiable(lambda v: harmonics(v, normalization="component").array)

    def calculate(
        self, atoms: Atoms | None = None, properties: Any = None, system_changes: Any = all_changes
    ) -> None:
        """Compute the energy and forces."""
        super().calculate(atoms)
        assert self.atoms is not None
        self.atoms.set_constraint()  # of the calculator's own copy
        system = as_given(self.atoms, "", "")
        i, j, vectors = pairs_within(system, self._model.cutoff * PBE_TO_RPBE_LENGTH)
        vectors = (vectors / PBE_TO_RPBE_LENGTH).astype(np.float32)
        distances = np.linalg.norm(vectors, axis=1)
        species = np.array([self._species[number] for number in self.atoms.numbers])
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
        features, backward_passes = np.eye(self._model.n_species, dtype=np.float32)[species], []
        for layer in self._layers:
            features, backward = layer(features, edges)
            backward_passes.append(backward)
        by_distance, by_harmonic = np.zeros_like(edges.distances), np.zeros_like(edges.harmonics)
        gradient = np.ones_like(features)
        for backward in reversed(backward_passes):
            gradient = backward(gradient, by_distance, by_harmonic)
        isolated = np.asarray(self._model.atom_energies, float)[species].sum()
        return float(features.sum(dtype=float) + isolated), by_distance, by_harmonic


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

    def __init__(self, model: Any, layer: Any) -> None:
        inputs, sums = layer.linear_1.irreps_in, layer.sort.irreps_sorted.regroup()

        def update(received: jax.Array, features: jax.Array) -> jax.Array:
            mixed = layer.linear_2(_from_flat(sums, received) / layer.avg_n_neighbors**0.5)
            mixed = layer.layer_norm(mixed + layer.skip(_from_flat(inputs, features)))
            gated = e3nn.gate(mixed, even_act=jax.nn.silu, even_gate_act=jax.nn.silu)
            if layer is model.layers[-1]:
                return model.readout(gated).array * model.scale + model.shift
            return _flat(gated)

        self.send = _Differentiable(lambda x: _flat(layer.linear_1(_from_flat(inputs, x))))
        self.update, self.width = _Differentiable(update), sums.dim
        self.terms, self.coupling = _tensor_product(inputs, sums, model.lmax)
        self.radial, self.radial_mix = _radial_table(model, layer)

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


def _flat(features: Any) -> jax.Array:
    """Features with the channels of each component side by side, as the loops want them."""
    return jnp.concatenate([chunk.mT.reshape(len(chunk), -1) for chunk in features.chunks], axis=1)


def _from_flat(irreps: Any, flat: jax.Array) -> Any:
    parts = zip(irreps, irreps.slices(), strict=True)
    chunks = [flat[:, part].reshape(-1, irrep.dim, count).mT for (count, irrep), part in parts]
    return e3nn.from_chunks(irreps, chunks, flat.shape[:1])


def _tensor_product(inputs: Any, outputs: Any, lmax: int) -> tuple[np.ndarray, np.ndarray]:
    """Terms output += coupling × weight × input, over a run of channels each.

    Returns their columns (terms, 4): output, input, weight, and the number of channels; and the
    Clebsch-Gordan coefficients ((lmax + 1)², terms) that turn harmonics into their couplings.
    """
    terms, coupling, weight = [], [], 0
    for (total, out), out_part in zip(outputs, outputs.slices(), strict=True):
        column = out_part.start
        for (count, irrep), part in zip(inputs, inputs.slices(), strict=True):
            for degree in range(abs(irrep.l - out.l), min(irrep.l + out.l, lmax) + 1, 2):
                coefficients = e3nn.clebsch_gordan(irrep.l, degree, out.l) * out.dim**0.5
                for a, m in np.ndindex(irrep.dim, out.dim):
                    if coefficients[a, :, m].any():
                        terms.append((column + m * total, part.start + a * count, weight, count))
                        around = (degree**2, (lmax + 1) ** 2 - (degree + 1) ** 2)
                        coupling.append(np.pad(coefficients[a, :, m], around))
                column, weight = column + count, weight + count
    return np.array(terms, np.uint64), np.array(coupling, np.float32).T.copy()


def _radial_table(model: Any, layer: Any) -> tuple[CubicSpline, np.ndarray]:
    """The layer's many functions of distance, as mixtures of a few."""
    grid = np.linspace(0.05, model.cutoff, 400, dtype=np.float32)
    envelope = polynomial_cutoff(grid, model.cutoff, model.radial_polynomial_p)
    basis = bessel_basis(grid, model.radial_basis_size, model.cutoff) * envelope[:, None]
    shapes, sizes, mix = np.linalg.svd(np.asarray(layer.radial_mlp(basis)), full_matrices=False)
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
