"""A form of the GNS that commutes with rotations, and so learns from far less data.

Besides its latent vector, each atom keeps learned dipoles, quadrupoles and octupoles of its
surroundings. Contracting these with an edge's own harmonics tells the edge its angles to all other
edges at both of its ends, at a cost linear in the number of neighbours. Edges are narrow and
atoms wide, as there are `neighbours` times more edges.
"""

from functools import partial
from typing import NamedTuple

import haiku as hk
import jax
import jax.numpy as jnp
import jraph
import numpy as np
from ase.data import covalent_radii
from jax.nn import standardize

from catflow.potentials.architecture import Architecture
from catflow.potentials.layers import ELEMENTS, TAGS, Edges, Network, activate, gaussians, linear

NOBLE_GASES = np.array([0, 2, 10, 18, 36, 54, 86, 118])
PERIODS = np.searchsorted(NOBLE_GASES, np.arange(ELEMENTS))
# Groups count back from the next noble gas, but for the first two of each period.
_FROM_LEFT = np.arange(ELEMENTS) - NOBLE_GASES[np.maximum(PERIODS - 1, 0)]
GROUPS = np.where(
    _FROM_LEFT <= 2, _FROM_LEFT, np.maximum(18 + np.arange(ELEMENTS) - NOBLE_GASES[PERIODS], 3)
)
GAPS = (-0.8, 2.4)  # Å beyond the sum of covalent radii, which the second basis covers


class State(NamedTuple):
    """What the layers pass on."""

    nodes: jax.Array  # (nodes, latent)
    edges: jax.Array  # (nodes, neighbours, hidden)
    poles: list[jax.Array]  # (nodes, 2 × degree + 1, channels) for each degree; at first none


class MultipoleGNS(Network):
    """Its forces sum to zero, and its energy is a sum over atoms."""

    def encode(self, graph: jraph.GraphsTuple, edges: Edges) -> State:
        """Elements also enter by their place in the periodic table, which relates rare ones."""
        size, numbers = self.size, graph.nodes["number"]
        embed = partial(
            hk.Embed, embed_dim=size.latent, w_init=hk.initializers.TruncatedNormal(0.3)
        )
        nodes = embed(ELEMENTS, name="elements")(numbers)
        nodes += embed(TAGS, name="tags")(graph.nodes["tag"])
        nodes += embed(len(NOBLE_GASES), name="periods")(jnp.asarray(PERIODS)[numbers])
        nodes += embed(19, name="groups")(jnp.asarray(GROUPS)[numbers])
        radii = jnp.asarray(covalent_radii, jnp.float32)[numbers]
        gap = edges.distance - (radii[:, None] + radii[edges.senders])[..., None]
        basis = [
            gaussians(edges.distance, 0, size.cutoff, size.basis_size, size.basis_width),
            gaussians(gap, *GAPS, size.basis_size, size.basis_width / 2),
        ]
        radial = linear(size.hidden, name="radial")(jnp.concatenate(basis, axis=-1))
        return State(nodes, 2 * radial, [])

    def layer(self, index: int, state: State, edges: Edges) -> State:
        """Update the edges, the multipoles and then the atoms."""
        return Layer(self.size, name=f"layer_{index}")(state, edges)

    def decode(
        self, state: State, graph: jraph.GraphsTuple, edges: Edges
    ) -> tuple[jax.Array, jax.Array]:
        """Each edge pulls its two atoms equally and oppositely: along itself and along dipoles."""
        size, small = self.size, hk.initializers.VarianceScaling(0.01)
        hidden = EdgeInput(size, name="force")(state, edges)
        hidden = activate(size, linear(size.hidden, name="force_hidden")(hidden))
        strengths = linear(1 + size.multipole_channels, w_init=small, name="pull")(hidden)
        along, across = jnp.split(strengths * edges.weight, [1], axis=-1)
        pulls = along * edges.unit + jnp.einsum("nkc,nmc->nkm", across, state.poles[0])
        forces = pulls.sum(axis=1).at[edges.senders].add(-pulls)
        atoms = activate(size, linear(size.latent, name="energy_hidden")(standardize(state.nodes)))
        energies = linear(1, w_init=small, name="energy")(atoms)[:, 0]
        return forces, jraph.segment_sum(energies, graph.nodes["graph"], len(graph.n_node))


class EdgeInput(hk.Module):
    """An edge's view (nodes, neighbours, hidden) of itself, its two atoms and their multipoles."""

    def __init__(self, size: Architecture, name: str) -> None:
        super().__init__(name=name)
        self.size = size

    def __call__(self, state: State, edges: Edges) -> jax.Array:
        """Atoms are projected before they are gathered, which is `neighbours` times cheaper."""
        ends = linear(2 * self.size.hidden, name="ends")(standardize(state.nodes))
        receiver, sender = jnp.split(ends, 2, axis=-1)
        total = state.edges + 0.5 * (receiver[:, None] + sender[edges.senders])
        angles: list = []
        for harmonics, poles in zip(_harmonics(edges.unit), state.poles, strict=False):
            far = poles[edges.senders]
            angles.append(jnp.einsum("nkm,nmc->nkc", harmonics, poles))
            angles.append(sum(harmonics[..., m, None] * far[:, :, m] for m in range(far.shape[2])))
        if angles:
            mix = linear(self.size.hidden, with_bias=False, name="angles")
            total += mix(jnp.concatenate(angles, axis=-1))
        return activate(self.size, total)


class Layer(hk.Module):
    """One round of messages, with residual connections."""

    def __init__(self, size: Architecture, name: str) -> None:
        super().__init__(name=name)
        self.size = size

    def __call__(self, state: State, edges: Edges) -> State:
        """The next state."""
        size, channels = self.size, self.size.multipole_channels
        hidden = EdgeInput(size, name="input")(state, edges)
        messages = activate(size, linear(size.hidden, name="message")(hidden))
        weighted = messages * edges.weight
        charges = linear(3 * channels, with_bias=False, name="charges")(weighted) / 3
        poles = [
            jnp.einsum("nkm,nkc->nmc", harmonics, own)
            for harmonics, own in zip(
                _harmonics(edges.unit), jnp.split(charges, 3, -1), strict=True
            )
        ]
        if state.poles:
            poles = [new + old for new, old in zip(poles, state.poles, strict=True)]
        sizes = [jnp.sqrt((pole**2).sum(axis=1) + 0.01) for pole in poles]
        seen = [standardize(state.nodes), weighted.sum(axis=1) / size.neighbours**0.5, *sizes]
        wide = activate(
            size, linear(2 * size.latent, name="node_hidden")(jnp.concatenate(seen, -1))
        )
        update = linear(size.latent, name="node")(wide)
        gates = jnp.split(2 * jax.nn.sigmoid(linear(3 * channels, name="gates")(wide)), 3, -1)
        poles = [pole * gate[:, None] for pole, gate in zip(poles, gates, strict=True)]
        return State(state.nodes + update, state.edges + messages, poles)


def _harmonics(unit: jax.Array) -> list[jax.Array]:
    """Real spherical harmonics of degree 1, 2 and 3, each degree a unit vector."""
    x, y, z = unit[..., 0], unit[..., 1], unit[..., 2]
    cos2, sin2, zz = x * x - y * y, 2 * x * y, z * z
    second = [0.75**0.5 * sin2, 0.75**0.5 * cos2, 3**0.5 * x * z, 3**0.5 * y * z, 1.5 * zz - 0.5]
    third = [
        0.625**0.5 * (x * cos2 - y * sin2),
        0.625**0.5 * (y * cos2 + x * sin2),
        3.75**0.5 * z * cos2,
        3.75**0.5 * z * sin2,
        0.375**0.5 * x * (5 * zz - 1),
        0.375**0.5 * y * (5 * zz - 1),
        z * (2.5 * zz - 1.5),
    ]
    return [unit, jnp.stack(second, axis=-1), jnp.stack(third, axis=-1)]
