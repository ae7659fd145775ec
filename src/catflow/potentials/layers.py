"""What both forms of the GNS share: encode, process repeatedly, decode.

Each node has the same number of edges, so edge arrays are (nodes, neighbours, ...) and
aggregation is a plain sum.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import haiku as hk
import jax
import jax.numpy as jnp
import jraph
import numpy as np

from catflow.potentials.architecture import Architecture

ELEMENTS = 119
TAGS = 3


class Edges(NamedTuple):
    """The geometry of a graph's edges. Each array is (nodes, neighbours, ...)."""

    senders: jax.Array
    weight: jax.Array  # (..., 1)
    distance: jax.Array  # (..., 1)
    unit: jax.Array  # (..., 3), from receiver to sender


class Network(hk.Module):
    """Maps a graph from `neighbour_graph` to forces (repeats, nodes, 3) and energies."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(name="gns")
        self.size = architecture

    def __call__(
        self, graph: jraph.GraphsTuple, every_repeat: bool = False
    ) -> tuple[jax.Array, jax.Array]:
        """Training decodes every repeat, and inference only the last."""
        size = self.size
        vector = graph.edges["vector"].reshape(-1, size.neighbours, 3)
        distance = jnp.linalg.norm(vector, axis=-1, keepdims=True)
        edges = Edges(
            senders=graph.senders.reshape(-1, size.neighbours),
            weight=graph.edges["weight"].reshape(distance.shape),
            distance=distance,
            unit=vector / jnp.maximum(distance, 1e-6),
        )

        def process(state: Any, _: None = None) -> tuple[Any, Any]:
            for index in range(size.layers):
                state = self.layer(index, state, edges)
            return state, self.decode(state, graph, edges) if every_repeat else None

        state = self.encode(graph, edges)
        if size.repeats > 1:
            # A gradient recomputes each repeat, so that its memory does not grow with their number.
            state, decoded = hk.scan(hk.remat(process), state, None, length=size.repeats)
        else:
            state, decoded = process(state)
            decoded = jax.tree.map(lambda array: array[None], decoded)
        return decoded or jax.tree.map(lambda array: array[None], self.decode(state, graph, edges))

    def encode(self, graph: jraph.GraphsTuple, edges: Edges) -> Any:
        """The first latent state."""
        raise NotImplementedError

    def layer(self, index: int, state: Any, edges: Edges) -> Any:
        """The state after one more round of messages."""
        raise NotImplementedError

    def decode(
        self, state: Any, graph: jraph.GraphsTuple, edges: Edges
    ) -> tuple[jax.Array, jax.Array]:
        """Forces (nodes, 3) and energies (graphs,)."""
        raise NotImplementedError


def linear(width: int, **options: Any) -> Callable[[jax.Array], jax.Array]:
    """`hk.Linear` on all rows as one matrix, whose gradient XLA takes twice as fast on a CPU."""
    return lambda x: hk.BatchApply(hk.Linear(width, **options), x.ndim - 1)(x)


def activate(size: Architecture, x: jax.Array) -> jax.Array:
    """The architecture's non-linearity."""
    if size.activation == "silu":
        return jax.nn.silu(x)
    # softplus(x) − log 2, without the log1p that would take a tenth of a force call on a CPU.
    return (x + abs(x)) / 2 + jnp.log(0.5 + 0.5 * jnp.exp(-abs(x)))


def gaussians(x: jax.Array, first: float, last: float, count: int, width: float) -> jax.Array:
    """Expand (..., 1) in `count` evenly spaced Gaussians."""
    return jnp.exp(-0.5 * ((x - np.linspace(first, last, count, dtype=np.float32)) / width) ** 2)
