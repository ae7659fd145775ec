"""The Graph Net Simulator of "Learned Force Fields Are Ready For Ground State Catalyst Discovery".

It encodes atoms and edges, passes them repeatedly through a stack of Interaction Networks, and
decodes a force for each atom and an energy for each structure. Forces are predicted directly:
they are not the gradient of the energy.

Each node has the same number of edges, so edge arrays are (nodes, neighbours, ...) and
aggregation is a plain sum.
"""

from collections.abc import Mapping
from typing import NamedTuple

import haiku as hk
import jax
import jax.numpy as jnp
import jraph
import numpy as np

from catflow.potentials.architecture import Architecture
from catflow.potentials.batch import Batch, Shape, stack
from catflow.potentials.neighbours import neighbour_graph, unpack

Params = Mapping[str, Mapping[str, jax.Array]]

ELEMENTS = 119
TAGS = 3
ACTIVATIONS = {
    "shifted_softplus": lambda x: jax.nn.softplus(x) - np.log(2.0),
    "silu": jax.nn.silu,
}


class Prediction(NamedTuple):
    """The first axis counts the repeats that were decoded."""

    forces: jax.Array  # (repeats, slots, width, 3)
    energy: jax.Array  # (repeats, slots), without the checkpoint's energies of the elements


class Edges(NamedTuple):
    """The geometry of a graph's edges."""

    senders: jax.Array  # (nodes, neighbours)
    weight: jax.Array  # (nodes, neighbours, 1)
    unit: jax.Array  # (nodes, neighbours, 3)


def initial_params(architecture: Architecture, seed: int) -> Params:
    """Random weights."""
    shape = Shape(slots=1, width=1, nodes=1, candidates=architecture.neighbours + 1)
    network = hk.transform(lambda b: GNS(architecture)(neighbour_graph(b, shape, architecture)))
    return jax.jit(network.init)(jax.random.key(seed), stack([], shape))


def predict(
    params: Params,
    batch: Batch,
    shape: Shape,
    architecture: Architecture,
    every_repeat: bool = False,
) -> Prediction:
    """Search neighbours and run the network. Training decodes every repeat, inference the last."""
    network = hk.transform(lambda graph: GNS(architecture)(graph, every_repeat))
    forces, energy = network.apply(params, None, neighbour_graph(batch, shape, architecture))
    return Prediction(unpack(forces, batch), energy[:, :-1])


class GNS(hk.Module):
    """Maps a graph from `neighbour_graph` to forces (repeats, nodes, 3) and energies."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(name="gns")
        self.size = architecture

    def __call__(
        self, graph: jraph.GraphsTuple, every_repeat: bool = False
    ) -> tuple[jax.Array, jax.Array]:
        """Encode, process, decode."""
        size = self.size
        vector = graph.edges["vector"].reshape(-1, size.neighbours, 3)
        distance = jnp.linalg.norm(vector, axis=-1, keepdims=True)
        geometry = Edges(
            senders=graph.senders.reshape(-1, size.neighbours),
            weight=graph.edges["weight"].reshape(distance.shape),
            unit=vector / jnp.maximum(distance, 1e-6),
        )
        centres = np.linspace(0, size.cutoff, size.basis_size, dtype=np.float32)
        features = [jnp.exp(-0.5 * ((distance - centres) / size.basis_width) ** 2)]
        if not size.multipole_channels:
            features += [vector, distance]
        embedded = hk.Embed(ELEMENTS, size.latent, name="elements")(graph.nodes["number"])
        embedded += hk.Embed(TAGS, size.latent, name="tags")(graph.nodes["tag"])
        latent = (
            MLP(size, name="node_encoder")(embedded),
            MLP(size, name="edge_encoder")(jnp.concatenate(features, axis=-1)),
        )
        layers = [Interaction(size, name=f"layer_{index}") for index in range(size.layers)]
        decoder = Decoder(size)

        def process(state: tuple, _: None) -> tuple[tuple, tuple | None]:
            for layer in layers:
                state = layer(state[0], state[1], geometry)
            return state, decoder(state[0], state[1], geometry, graph) if every_repeat else None

        if size.repeats > 1:
            latent, decoded = hk.scan(process, latent, None, length=size.repeats)
            if every_repeat:
                return decoded
        else:
            latent, _ = process(latent, None)
        forces, energy = decoder(latent[0], latent[1], geometry, graph)
        return forces[None], energy[None]


class MLP(hk.Module):
    """Without `outputs` it returns a normalised latent vector."""

    def __init__(self, size: Architecture, name: str, outputs: int | None = None) -> None:
        super().__init__(name=name)
        self.size, self.outputs = size, outputs

    def __call__(self, x: jax.Array, projected: jax.Array | float = 0.0) -> jax.Array:
        """`projected` holds further inputs, already multiplied by their first-layer weights."""
        size, activation = self.size, ACTIVATIONS[self.size.activation]
        x = activation(hk.Linear(size.hidden, name="hidden_0")(x) + projected)
        for index in range(1, size.hidden_layers):
            x = activation(hk.Linear(size.hidden, name=f"hidden_{index}")(x))
        if self.outputs:
            small = hk.initializers.VarianceScaling(0.01)
            return hk.Linear(self.outputs, w_init=small, name="output")(x)
        return hk.LayerNorm(-1, True, True, name="norm")(hk.Linear(size.latent, name="output")(x))


class EdgeMLP(hk.Module):
    """An MLP of an edge, its sender and its receiver."""

    def __init__(self, size: Architecture, name: str, outputs: int | None = None) -> None:
        super().__init__(name=name)
        self.size, self.outputs = size, outputs

    def __call__(self, nodes: jax.Array, edges: jax.Array, geometry: Edges) -> jax.Array:
        """Nodes are projected before they are gathered, which is `neighbours` times cheaper."""
        size = self.size
        from_sender = hk.Linear(size.hidden, with_bias=False, name="sender")(nodes)
        from_receiver = hk.Linear(size.hidden, with_bias=False, name="receiver")(nodes)
        projected = from_sender[geometry.senders] + from_receiver[:, None]
        if size.multipole_channels:
            angular = Angles(size.multipole_channels)(edges, geometry)
            projected += hk.Linear(size.hidden, with_bias=False, name="angular")(angular)
        return MLP(size, "mlp", self.outputs)(edges, projected)


class Angles(hk.Module):
    """Rotation-invariant features of an edge's angles to the other edges at both of its ends.

    Each atom sums its edges into learned dipoles, quadrupoles and octupoles. Contracting these
    with an edge's own harmonics gives sums of Legendre polynomials of those angles, at a cost
    linear in the number of neighbours.
    """

    def __init__(self, channels: int) -> None:
        super().__init__(name="angles")
        self.channels = channels

    def __call__(self, edges: jax.Array, geometry: Edges) -> jax.Array:
        """Return (nodes, neighbours, 6 × channels)."""
        charges = hk.Linear(self.channels, name="charges")(edges) * geometry.weight
        features: list = []
        for harmonics in _harmonics(geometry.unit):
            poles = jnp.einsum("nkm,nkc->nmc", harmonics, charges) / 3
            at_sender = poles[geometry.senders]
            features.append(jnp.einsum("nkm,nmc->nkc", harmonics, poles))
            features.append(
                sum(harmonics[..., m, None] * at_sender[:, :, m] for m in range(poles.shape[1]))
            )
        return jnp.concatenate(features, axis=-1)


class Interaction(hk.Module):
    """One Interaction Network with residual connections."""

    def __init__(self, size: Architecture, name: str) -> None:
        super().__init__(name=name)
        self.size = size

    def __call__(
        self, nodes: jax.Array, edges: jax.Array, geometry: Edges
    ) -> tuple[jax.Array, jax.Array]:
        """Update the edges, then the nodes."""
        messages = EdgeMLP(self.size, "edge")(nodes, edges, geometry)
        received = (messages * geometry.weight).sum(axis=1) / self.size.neighbours**0.5
        update = MLP(self.size, "node")(jnp.concatenate([nodes, received], axis=-1))
        return nodes + update, edges + messages


class Decoder(hk.Module):
    """The force and energy heads."""

    def __init__(self, size: Architecture) -> None:
        super().__init__(name="decoder")
        self.size = size

    def __call__(
        self, nodes: jax.Array, edges: jax.Array, geometry: Edges, graph: jraph.GraphsTuple
    ) -> tuple[jax.Array, jax.Array]:
        """Return forces (nodes, 3) and energies (graphs,)."""
        size = self.size

        def total(values: jax.Array) -> jax.Array:
            return jraph.segment_sum(values, graph.nodes["graph"], len(graph.n_node))

        if size.multipole_channels:
            pull = EdgeMLP(size, "force", outputs=1)(nodes, edges, geometry)
            forces = (pull * geometry.weight * geometry.unit).sum(axis=1)
            return forces, total(MLP(size, "atom_energy", outputs=1)(nodes))[:, 0]
        pooled = total(MLP(size, "atom_energy", outputs=size.latent)(nodes))
        return MLP(size, "force", outputs=3)(nodes), MLP(size, "energy", outputs=1)(pooled)[:, 0]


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
