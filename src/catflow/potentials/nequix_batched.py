"""Nequix-OMat on many structures at once, in an order that suits a GPU.

Each atom's edges come in bundles, which a matrix product with their harmonics sums. The
Clebsch-Gordan coefficients then act on atoms, so no edge's tensor product is ever stored.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from ase import Atoms

from catflow.potentials.backends import ACCELERATOR_ATOMS, Answer, Backend
from catflow.potentials.batch import Array
from catflow.potentials.compilation import enable_compilation_cache, padded_size
from catflow.potentials.nequix_parts import (
    PBE_TO_RPBE_LENGTH,
    Convolution,
    Graph,
    Nequix,
    components,
)

BUNDLE = 12  # edges
BUNDLES = 3072  # in a batch
BUNDLES_PER_ATOM = 3  # at least, in a full batch; a slab has a few more


class Bundles(NamedTuple):
    """Structures end to end. The edges that fill up a bundle are longer than the cutoff."""

    species: Array  # (atoms,)
    receivers: Array  # (bundles,)
    senders: Array  # (bundles, BUNDLE)
    vectors: Array  # (bundles, BUNDLE, 3)


class BatchedNequix(Backend):
    """One shape is compiled, and another only for a structure that outgrows it."""

    batch_atoms = ACCELERATOR_ATOMS

    def __init__(self, weights: Path, bundles: int = BUNDLES) -> None:
        enable_compilation_cache()
        self._nequix, self._bundles = Nequix(weights), bundles
        self._evaluate = jax.jit(self._shares_and_forces)

    def compute(self, structures: Sequence[Atoms]) -> list[Answer]:
        """The host prepares each batch while the device works on the one before."""
        bundled = (self._bundled(self._nequix.graph(atoms)) for atoms in structures)
        pending = [(group, self._evaluate(self._packed(group))) for group in self._groups(bundled)]
        answers = []
        for group, result in pending:
            (shares, forces), start = jax.device_get(result), 0
            for species, *_ in group:
                own, start = slice(start, start + len(species)), start + len(species)
                energy = self._nequix.energy(shares[own], species)
                answers.append(Answer(energy, forces[own].astype(float)))
        return answers

    def _blank(self, atoms: int, bundles: int) -> Bundles:
        # Spread over the atoms, since additions to one place would wait for each other.
        receivers = np.arange(bundles, dtype=np.int32) % atoms
        vectors = np.full((bundles, BUNDLE, 3), self._nequix.model.cutoff, np.float32)
        senders = np.repeat(receivers[:, None], BUNDLE, axis=1)
        return Bundles(np.zeros(atoms, np.int32), receivers, senders, vectors)

    def _bundled(self, graph: Graph) -> Bundles:
        atoms, order = len(graph.species), np.argsort(graph.receivers, kind="stable")
        edges = np.bincount(graph.receivers, minlength=atoms)
        counts = -(-edges // BUNDLE)
        unused = counts * BUNDLE - edges
        places = np.arange(len(order)) + np.repeat(np.cumsum(unused) - unused, edges)
        _, _, senders, vectors = self._blank(atoms, counts.sum())
        senders.reshape(-1)[places] = graph.senders[order]
        vectors.reshape(-1, 3)[places] = graph.vectors[order]
        return Bundles(graph.species, np.repeat(np.arange(atoms), counts), senders, vectors)

    def _groups(self, structures: Iterator[Bundles]) -> Iterator[list[Bundles]]:
        group: list[Bundles] = []
        taken = 0
        for structure in structures:
            if group and taken + _room(structure) > self._bundles:
                yield group
                group, taken = [], 0
            group.append(structure)
            taken += _room(structure)
        if group:
            yield group

    def _packed(self, group: Sequence[Bundles]) -> Bundles:
        bundles = padded_size(sum(map(_room, group)), self._bundles, per_doubling=2)
        batch, atom, bundle = self._blank(bundles // BUNDLES_PER_ATOM, bundles), 0, 0
        for species, receivers, senders, vectors in group:
            own = slice(bundle, bundle + len(receivers))
            batch.species[atom : atom + len(species)] = species
            batch.receivers[own], batch.senders[own] = receivers + atom, senders + atom
            batch.vectors[own] = vectors
            atom, bundle = atom + len(species), own.stop
        return batch

    def _shares_and_forces(self, batch: Bundles) -> tuple[jax.Array, jax.Array]:
        with jax.default_matmul_precision("highest"):
            shares, backward = jax.vjp(
                lambda v: self._shares(batch._replace(vectors=v)), batch.vectors
            )
            pulls = backward(jnp.ones_like(shares))[0] / PBE_TO_RPBE_LENGTH
        forces = jax.ops.segment_sum(pulls.sum(axis=1), batch.receivers, len(shares))
        return shares, forces.at[batch.senders].add(-pulls)

    def _shares(self, batch: Bundles) -> jax.Array:
        nequix, vectors = self._nequix, batch.vectors.reshape(-1, 3)
        starts = [degree**2 for degree in range(1, nequix.model.lmax + 1)]
        harmonics = jnp.split(
            nequix.harmonics(vectors).reshape(*batch.senders.shape, -1), starts, -1
        )
        distances = jnp.linalg.norm(vectors, axis=1)
        features = jax.nn.one_hot(batch.species, nequix.model.n_species)
        for layer in nequix.layers:
            received = _received(
                layer, layer.send(features), layer.radial(distances), harmonics, batch
            )
            features = layer.update(received, features)
        return features


def _room(structure: Bundles) -> int:
    return max(len(structure.receivers), BUNDLES_PER_ATOM * len(structure.species))


def _received(
    layer: Convolution,
    sent: jax.Array,
    weights: jax.Array,
    harmonics: list[jax.Array],
    batch: Bundles,
) -> jax.Array:
    """The sums of the layer's products over each atom's edges, as flat features."""
    arriving = [part[batch.senders] for part in components(layer.inputs, sent)]
    ends = np.cumsum([product.channels for product in layer.products])
    weights = weights.reshape(*batch.senders.shape, 1, -1)
    sums: list[list[jax.Array]] = [[] for _ in layer.sums]
    for product, weight in zip(layer.products, jnp.split(weights, ends[:-1], -1), strict=True):
        weighted = weight * arriving[product.input]
        moments = jnp.einsum("gkb,gkac->gbac", harmonics[product.degree], weighted)
        moments = jax.ops.segment_sum(moments, batch.receivers, len(sent))
        coefficients = product.coefficients.astype(np.float32)
        sums[product.output].append(jnp.einsum("abm,nbac->nmc", coefficients, moments))
    return jnp.concatenate([jnp.concatenate(own, -1).reshape(len(sent), -1) for own in sums], -1)
