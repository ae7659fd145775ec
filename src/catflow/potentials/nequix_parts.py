"""The pieces of Nequix-OMat (atomicarchitects/nequix, MIT) that both of its evaluators use.

Features are flat arrays (atoms, width), with the channels of each component side by side.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import e3nn_jax as e3nn
import jax
import jax.numpy as jnp
import numpy as np
from ase import Atoms

from catflow.structures.convert import as_given
from catflow.structures.geometry import pairs_within

_precision = jax.config.values["jax_default_matmul_precision"]
from nequix.model import bessel_basis, load_model, polynomial_cutoff  # noqa: E402

# Importing nequix takes a GPU's fast matrix products from the whole program.
jax.config.update("jax_default_matmul_precision", _precision)

# Nequix is trained on PBE, whose bonds are about 1 % shorter than those of RPBE.
PBE_TO_RPBE_LENGTH = 1.01


class Graph(NamedTuple):
    """A structure's directed pairs of atoms within the cutoff, at PBE's lengths."""

    species: np.ndarray  # (atoms,)
    receivers: np.ndarray  # (edges,)
    senders: np.ndarray  # (edges,)
    vectors: np.ndarray  # (edges, 3), from receiver to sender


class Product(NamedTuple):
    """One path of a tensor product: `channels` of one input times the harmonics of one degree."""

    output: int  # the place of its irreps among the outputs
    input: int
    degree: int
    channels: int
    coefficients: np.ndarray  # Clebsch-Gordan's (input, harmonic, output components)


class Nequix:
    """The package's model, taken apart into what acts on edges and what acts on atoms."""

    def __init__(self, weights: Path) -> None:
        # Loading draws random weights first, and a GPU would compile a kernel for each shape.
        with jax.default_device(jax.local_devices(backend="cpu")[0]):
            self.model, config = load_model(str(weights))
        self.layers = [Convolution(self.model, layer) for layer in self.model.layers]
        self._species = {number: i for i, number in enumerate(sorted(config["atomic_numbers"]))}
        self._isolated = np.asarray(self.model.atom_energies, float)

    def graph(self, atoms: Atoms) -> Graph:
        """What the network sees of a structure."""
        system = as_given(
            Atoms(atoms.numbers, atoms.positions, cell=atoms.cell, pbc=atoms.pbc), "", ""
        )
        i, j, vectors = pairs_within(system, self.model.cutoff * PBE_TO_RPBE_LENGTH)
        species = np.array([self._species[number] for number in atoms.numbers.tolist()])
        return Graph(species, i, j, (vectors / PBE_TO_RPBE_LENGTH).astype(np.float32))

    def harmonics(self, vectors: jax.Array) -> jax.Array:
        """Spherical harmonics (edges, (lmax + 1)²) of the edges' directions."""
        irreps = e3nn.s2_irreps(self.model.lmax)
        return e3nn.spherical_harmonics(irreps, vectors, True, "component").array

    def energy(self, shares: np.ndarray, species: np.ndarray) -> float:
        """The total, in float64, from the last layer's output for a structure's atoms."""
        return float(shares.sum(dtype=float) + self._isolated[species].sum())


class Convolution:
    """One layer, but for its sum over edges. The last gives each atom's share of the energy."""

    def __init__(self, model: Any, layer: Any) -> None:
        self._model, self._layer = model, layer
        self.inputs, self.sums = layer.linear_1.irreps_in, layer.sort.irreps_sorted.regroup()
        self.products = list(self._products())

    def send(self, features: jax.Array) -> jax.Array:
        """What each atom sends along its edges."""
        return _flat(self._layer.linear_1(_from_flat(self.inputs, features)))

    def radial(self, distances: Any) -> jax.Array:
        """Each edge's weights (edges, channels), for one of `products` after the other."""
        model = self._model
        envelope = polynomial_cutoff(distances, model.cutoff, model.radial_polynomial_p)
        basis = bessel_basis(distances, model.radial_basis_size, model.cutoff)
        return self._layer.radial_mlp(basis * envelope[:, None])

    def update(self, received: jax.Array, features: jax.Array) -> jax.Array:
        """The next features, from the sums of the products over each atom's edges."""
        model, layer = self._model, self._layer
        mixed = layer.linear_2(_from_flat(self.sums, received) / layer.avg_n_neighbors**0.5)
        mixed = layer.layer_norm(mixed + layer.skip(_from_flat(self.inputs, features)))
        gated = e3nn.gate(mixed, even_act=jax.nn.silu, even_gate_act=jax.nn.silu)
        if layer is model.layers[-1]:
            return model.readout(gated).array * model.scale + model.shift
        return _flat(gated)

    def _products(self) -> Iterator[Product]:
        for output, (_, out) in enumerate(self.sums):
            for index, (channels, irrep) in enumerate(self.inputs):
                highest = min(irrep.l + out.l, self._model.lmax)
                for degree in range(abs(irrep.l - out.l), highest + 1, 2):
                    coefficients = e3nn.clebsch_gordan(irrep.l, degree, out.l) * out.dim**0.5
                    yield Product(output, index, degree, channels, coefficients)


def components(irreps: Any, flat: jax.Array) -> list[jax.Array]:
    """Flat features as an array (atoms, components, channels) for each of the irreps."""
    parts = jnp.split(flat, [part.stop for part in irreps.slices()[:-1]], axis=1)
    return [
        p.reshape(-1, irrep.dim, count) for (count, irrep), p in zip(irreps, parts, strict=True)
    ]


def _flat(features: Any) -> jax.Array:
    return jnp.concatenate([chunk.mT.reshape(len(chunk), -1) for chunk in features.chunks], axis=1)


def _from_flat(irreps: Any, flat: jax.Array) -> Any:
    return e3nn.from_chunks(irreps, [part.mT for part in components(irreps, flat)], flat.shape[:1])
