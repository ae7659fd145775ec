"""The Graph Net Simulator of "Learned Force Fields Are Ready For Ground State Catalyst Discovery".

It encodes atoms and edges, passes them repeatedly through a stack of Interaction Networks, and
decodes a force for each atom and an energy for each structure.
"""

import haiku as hk
import jax
import jax.numpy as jnp
import jraph

from catflow.potentials.architecture import Architecture
from catflow.potentials.layers import ELEMENTS, TAGS, Edges, Network, activate, gaussians, linear

State = tuple[jax.Array, jax.Array]  # the latent vectors of nodes and of edges


class PaperGNS(Network):
    """Edges see their raw direction, so it has to learn what rotations do."""

    def encode(self, graph: jraph.GraphsTuple, edges: Edges) -> State:
        """Embed the atoms' elements and tags, and the edges' lengths and vectors."""
        size = self.size
        basis = gaussians(edges.distance, 0, size.cutoff, size.basis_size, size.basis_width)
        features = jnp.concatenate([basis, edges.unit * edges.distance, edges.distance], axis=-1)
        embedded = hk.Embed(ELEMENTS, size.latent, name="elements")(graph.nodes["number"])
        embedded += hk.Embed(TAGS, size.latent, name="tags")(graph.nodes["tag"])
        return MLP(size, "node_encoder")(embedded), MLP(size, "edge_encoder")(features)

    def layer(self, index: int, state: State, edges: Edges) -> State:
        """One Interaction Network."""
        return Interaction(self.size, name=f"layer_{index}")(state, edges)

    def decode(
        self, state: State, graph: jraph.GraphsTuple, edges: Edges
    ) -> tuple[jax.Array, jax.Array]:
        """Both heads read the nodes."""
        size, nodes = self.size, state[0]
        shares = MLP(size, "atom_energy", outputs=size.latent)(nodes)
        pooled = jraph.segment_sum(shares, graph.nodes["graph"], len(graph.n_node))
        return MLP(size, "force", outputs=3)(nodes), MLP(size, "energy", outputs=1)(pooled)[:, 0]


class MLP(hk.Module):
    """Without `outputs` it returns a normalised latent vector."""

    def __init__(self, size: Architecture, name: str, outputs: int | None = None) -> None:
        super().__init__(name=name)
        self.size, self.outputs = size, outputs

    def __call__(self, x: jax.Array, projected: jax.Array | float = 0.0) -> jax.Array:
        """`projected` holds further inputs, already multiplied by their first-layer weights."""
        size = self.size
        x = activate(size, linear(size.hidden, name="hidden_0")(x) + projected)
        for index in range(1, size.hidden_layers):
            x = activate(size, linear(size.hidden, name=f"hidden_{index}")(x))
        if self.outputs:
            small = hk.initializers.VarianceScaling(0.01)
            return linear(self.outputs, w_init=small, name="output")(x)
        return hk.LayerNorm(-1, True, True, name="norm")(linear(size.latent, name="output")(x))


class Interaction(hk.Module):
    """One Interaction Network with residual connections."""

    def __init__(self, size: Architecture, name: str) -> None:
        super().__init__(name=name)
        self.size = size

    def __call__(self, state: State, edges: Edges) -> State:
        """Nodes are projected before they are gathered, which is `neighbours` times cheaper."""
        size, (nodes, links) = self.size, state
        from_sender = linear(size.hidden, with_bias=False, name="sender")(nodes)
        from_receiver = linear(size.hidden, with_bias=False, name="receiver")(nodes)
        messages = MLP(size, "edge")(links, from_sender[edges.senders] + from_receiver[:, None])
        received = (messages * edges.weight).sum(axis=1) / size.neighbours**0.5
        update = MLP(size, "node")(jnp.concatenate([nodes, received], axis=-1))
        return nodes + update, links + messages
