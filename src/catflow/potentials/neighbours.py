"""Neighbour search on the device, with fixed shapes."""

import jax
import jax.numpy as jnp
import jraph

from catflow.potentials.architecture import Architecture
from catflow.potentials.batch import Batch, Shape

DISTANCES_AT_ONCE = 2**22  # bounds the memory that a large structure takes
FADE_FROM = 0.7  # of the distance at which an edge's weight reaches zero


def neighbour_graph(batch: Batch, shape: Shape, architecture: Architecture) -> jraph.GraphsTuple:
    """Pack the batch's atoms end to end, and join each to its nearest neighbours.

    Every node receives exactly `neighbours` consecutive edges. Those that it lacks within the
    cutoff have weight zero and come from itself, so structures never touch one another. The
    last graph holds the padding. Edges carry `vector`, from receiver to sender, and `weight`.
    """
    k = architecture.neighbours
    ends = jnp.cumsum(batch.size)
    node = jnp.arange(shape.nodes)
    real = node < ends[-1]
    slot = jnp.minimum((node[:, None] >= ends).sum(axis=1), shape.slots - 1)
    start = (ends - batch.size)[slot]
    atom = jnp.where(real, node - start, 0)

    neighbour, vector, distance = _nearest(batch, shape, slot, atom, k + 1)
    cap = jnp.minimum(distance[:, k:], architecture.cutoff)
    neighbour, vector, distance = neighbour[:, :k], vector[:, :k], distance[:, :k]
    present = (distance < architecture.cutoff) & real[:, None]
    weight = fade(distance / cap) if architecture.fade_edges else 1.0
    n_node = jnp.append(batch.size, shape.nodes - ends[-1])
    return jraph.GraphsTuple(
        nodes={
            "number": jnp.where(real, batch.numbers[slot, atom], 0),
            "tag": batch.tags[slot, atom],
            "graph": jnp.where(real, slot, shape.slots),
        },
        edges={
            "vector": jnp.where(present[..., None], vector, architecture.cutoff).reshape(-1, 3),
            "weight": jnp.where(present, weight, 0.0).ravel(),
        },
        senders=jnp.where(present, start[:, None] + neighbour, node[:, None]).ravel(),
        receivers=jnp.repeat(node, k),
        globals=None,
        n_node=n_node,
        n_edge=n_node * k,
    )


def unpack(values: jax.Array, batch: Batch) -> jax.Array:
    """Values on the graph's nodes (nodes, ...) as (slots, width, ...); padding is zero."""
    atom = jnp.arange(batch.numbers.shape[1])
    node = (jnp.cumsum(batch.size) - batch.size)[:, None] + atom
    node = jnp.where(atom < batch.size[:, None], node, len(values))
    return values.at[node].get(mode="fill", fill_value=0)


def _nearest(
    batch: Batch, shape: Shape, slots: jax.Array, atoms: jax.Array, count: int
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """For each node, its `count` nearest images: atom within the slot, vector and distance."""
    # Products of coordinates are written out, since a GPU would do a matmul in lower precision.
    fractions = (batch.positions[..., None] * batch.inverse_cell[:, None]).sum(axis=2)
    other, shift, exists = jax.vmap(_candidates, (0, 0, None))(
        batch.size, batch.reach, jnp.arange(shape.candidates)
    )
    other_fractions = jnp.take_along_axis(fractions.mT, other[:, None], axis=2)
    # The unshifted image of an atom is the atom itself; -1 marks every other image.
    itself = jnp.where(shift.any(axis=1), -1, other)

    def search(node: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array, jax.Array]:
        slot, atom = node

        def components(chosen: jax.Array | slice) -> list[jax.Array]:
            steps = []
            for axis in range(3):
                step = other_fractions[slot, axis][chosen] - fractions[slot, atom, axis]
                step -= jnp.round(step) * batch.pbc[slot, axis]
                steps.append(step + shift[slot, axis][chosen])
            cell = batch.cell[slot]
            return [steps[0] * a + steps[1] * b + steps[2] * c for a, b, c in cell.T]

        x, y, z = components(slice(None))
        valid = exists[slot] & (itself[slot] != atom)
        closeness, chosen = jax.lax.top_k(jnp.where(valid, -(x * x + y * y + z * z), -1e6), count)
        return other[slot, chosen], jnp.stack(components(chosen), axis=1), jnp.sqrt(-closeness)

    at_once = min(shape.nodes, max(1, DISTANCES_AT_ONCE // shape.candidates))
    if at_once == shape.nodes:
        return jax.vmap(search)((slots, atoms))
    return jax.lax.map(search, (slots, atoms), batch_size=at_once)


def _candidates(
    size: jax.Array, reach: jax.Array, index: jax.Array
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Count through a structure's atoms in all images: atom (c,), shift (3, c), existence (c,)."""
    image, atom = jnp.divmod(index, jnp.maximum(size, 1))
    a, b, c = 2 * reach + 1
    shift = jnp.stack([image % a, image // a % b, image // (a * b)]) - reach[:, None]
    return atom, shift.astype(jnp.float32), image < a * b * c


def fade(ratio: jax.Array) -> jax.Array:
    """A weight that falls smoothly from one to zero as `ratio` nears one."""
    t = jnp.clip((1 - ratio) / (1 - FADE_FROM), 0.0, 1.0)
    return t * t * (3 - 2 * t)
