"""A rough Hessian from springs along bonds, which tells an optimiser stiff moves from soft ones.

The constants were chosen for the fewest steps on generated adslabs; the optimum is broad.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import jraph
from ase.data import covalent_radii
from jax.scipy.sparse.linalg import cg

from catflow.potentials.batch import Array, Batch
from catflow.potentials.neighbours import fade, unpack

BENDING = 0.1  # of a spring's stiffness acts in every direction
TETHER = 0.5  # eV/Å² holds each atom in place, so that one without bonds takes a finite step


class Springs(NamedTuple):
    """Those of one slot. With a leading axis, those of all."""

    free: jax.Array  # (width, 1)
    other: jax.Array  # (width, neighbours)
    unit: tuple[jax.Array, ...]  # x, y and z, each (width, neighbours), which XLA does best
    stiffness: jax.Array  # (width, neighbours) in eV/Å²

    def times(self, move: jax.Array) -> jax.Array:
        """The force (width, 3) that it takes to hold the atoms at `move`."""
        stretch = [(u, x[:, None] - x[self.other]) for u, x in zip(self.unit, move.T, strict=True)]
        along = sum(u * change for u, change in stretch)
        pulls = [self.stiffness * (u * along + BENDING * change) for u, change in stretch]
        return self.free * (jnp.stack([pull.sum(axis=1) for pull in pulls], axis=1) + TETHER * move)

    def solve(self, force: jax.Array) -> jax.Array:
        """The move that `force` would cause, roughly, at a cost linear in the atoms."""
        diagonal = (1 / 3 + BENDING) * self.stiffness.sum(axis=1, keepdims=True) + TETHER
        return cg(self.times, force, M=lambda v: v / diagonal, tol=1e-4, maxiter=16)[0]


def bond_stiffness(distance: Array, bond: Array) -> Array:
    """In eV/Å². `bond` is the sum of the covalent radii; below 1.6 Å it is one of a molecule."""
    xp = distance.__array_namespace__()
    at_rest = xp.where(bond < 1.6, 50, 20) / bond**2
    return xp.minimum(at_rest * xp.exp(-5 * (distance / bond - 1)), 100)


def find_springs(graph: jraph.GraphsTuple, batch: Batch) -> Springs:
    """A spring for each pair of atoms that have each other as neighbours, so it is symmetric."""
    nodes = len(graph.nodes["number"])
    senders, vector = graph.senders.reshape(nodes, -1), graph.edges["vector"].reshape(nodes, -1, 3)
    distance = jnp.linalg.norm(vector, axis=-1)
    radii, furthest = jnp.asarray(covalent_radii)[graph.nodes["number"]], distance[:, -1]
    stiffness = bond_stiffness(distance, radii[:, None] + radii[senders])
    stiffness *= fade(distance / jnp.minimum(furthest[:, None], furthest[senders]))
    first = (jnp.cumsum(graph.n_node) - graph.n_node)[graph.nodes["graph"]]
    unit = tuple(vector[..., axis] / distance for axis in range(3))
    packed = senders - first[:, None], unit, stiffness
    return Springs(batch.free[..., None], *jax.tree.map(lambda own: unpack(own, batch), packed))
