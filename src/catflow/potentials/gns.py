"""From weights and a batch of structures to forces and energies.

Forces are predicted directly: they are not the gradient of the energy.
"""

from collections.abc import Mapping
from typing import NamedTuple

import haiku as hk
import jax
import jax.numpy as jnp
import jmp
import jraph

from catflow.potentials.architecture import Architecture, Precision
from catflow.potentials.batch import Batch, Shape, stack
from catflow.potentials.interaction import PaperGNS
from catflow.potentials.multipoles import MultipoleGNS
from catflow.potentials.neighbours import neighbour_graph, unpack
from catflow.potentials.substitution import OXYGEN, REPLACED, SIGNS, variants

Params = Mapping[str, Mapping[str, jax.Array]]
Output = tuple[jax.Array, jax.Array]  # forces (repeats, nodes, 3) and energies (repeats, graphs)


class Prediction(NamedTuple):
    """The first axis counts the repeats that were decoded."""

    forces: jax.Array  # (repeats, slots, width, 3)
    energy: jax.Array  # (repeats, slots), without the checkpoint's energies of the elements


def initial_params(architecture: Architecture, seed: int) -> Params:
    """Random weights."""
    shape = Shape(slots=1, width=1, nodes=1, candidates=architecture.neighbours + 1)

    def initial(key: jax.Array, batch: Batch) -> Params:
        return _network(architecture).init(key, neighbour_graph(batch, shape, architecture))

    return jax.jit(initial)(jax.random.key(seed), stack([], shape))


def predict(
    params: Params,
    batch: Batch,
    shape: Shape,
    architecture: Architecture,
) -> Prediction:
    """Search neighbours and run the network."""
    return predict_on(neighbour_graph(batch, shape, architecture), params, batch, architecture)


def predict_on(
    graph: jraph.GraphsTuple,
    params: Params,
    batch: Batch,
    architecture: Architecture,
    precision: Precision = "float32",
    every_repeat: bool = False,
) -> Prediction:
    """Run the network on the batch's `neighbour_graph`. Training decodes every repeat."""
    # Weights, sums, norms and all geometry stay in float32.
    policy = jmp.Policy(jnp.float32, jnp.dtype(precision), jnp.float32)
    with hk.mixed_precision.push_policy(hk.Linear, policy):
        forces, energy = run_network(graph, params, architecture, every_repeat)
    return Prediction(jax.vmap(unpack, (0, None))(forces, batch), energy[:, :-1])


def run_network(
    graph: jraph.GraphsTuple, params: Params, architecture: Architecture, every_repeat: bool
) -> Output:
    """With `avoid_hubbard` it runs three times, if the batch has a structure that needs that."""
    numbers, owner, graphs = graph.nodes["number"], graph.nodes["graph"], len(graph.n_node)

    def network(own: jax.Array) -> Output:
        changed = graph._replace(nodes={**graph.nodes, "number": own})
        return _network(architecture).apply(params, None, changed, every_repeat)

    if not architecture.avoid_hubbard:
        return network(numbers)
    flags = jnp.stack([numbers == OXYGEN, jnp.asarray(REPLACED)[numbers] != numbers], axis=1)
    affected = jnp.zeros((graphs, 2), bool).at[owner].max(flags).all(axis=1)
    signs = jnp.outer(jnp.array(SIGNS, jnp.float32), affected).at[0].set(1)

    def add(total: Output, variant: jax.Array, sign: jax.Array) -> Output:
        forces, energy = network(variant)
        return total[0] + sign[owner, None] * forces, total[1] + sign * energy

    def step(total: Output, term: tuple[jax.Array, jax.Array]) -> tuple[Output, None]:
        return jax.lax.cond(term[1].any(), add, lambda same, *_: same, total, *term), None

    repeats = architecture.repeats if every_repeat else 1
    zero = jnp.zeros((repeats, len(numbers), 3)), jnp.zeros((repeats, graphs))
    return jax.lax.scan(step, zero, (variants(numbers, affected[owner] & flags[:, 0]), signs))[0]


def _network(architecture: Architecture) -> hk.Transformed:
    form = MultipoleGNS if architecture.multipole_channels else PaperGNS
    return hk.transform(lambda *inputs: form(architecture)(*inputs))
