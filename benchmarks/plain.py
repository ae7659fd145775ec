"""The paper's procedure, written plainly: the baseline of `relax.py`, and the tests' oracle.

One structure at a time, a k-d tree on the host at each step, padding to powers of two, float32.
It shares the weights and the standard frame with catflow, and for the paper's network no code.
"""

from functools import partial
from itertools import product

import jax
import jax.numpy as jnp
import jraph
import numpy as np
import optax
from scipy.spatial import KDTree

from catflow.potentials.architecture import Architecture
from catflow.potentials.batch import Batch, prepare
from catflow.potentials.checkpoint import Checkpoint, Potential
from catflow.potentials.gns import Params, run_network
from catflow.potentials.neighbours import FADE_FROM
from catflow.relaxation.protocols import PROTOCOLS, Protocol
from catflow.structures.geometry import plane_spacings
from catflow.structures.system import System

ADAMW = optax.adamw(0.1, b1=0.9, b2=0.99)


def relax(
    system: System, potential: Potential, protocol: Protocol = PROTOCOLS["paper_two_stage"]
) -> tuple[System, int, bool]:
    """The end of AdamW's stages, the number of force calls, and whether it converged."""
    structure, rotation = prepare(system, potential.force_field.architecture.cutoff)
    free, calls = _padded(structure.free[:, None]), 0
    for stage in protocol.stages:
        model = getattr(potential, stage.model)
        params, moved = jax.device_put(model.params), np.zeros((len(free), 3), np.float32)
        state = ADAMW.init(moved)
        for step in range(stage.max_steps + 1):
            here = structure._replace(positions=structure.positions + moved[: len(system)])
            forces, calls = np.asarray(predict(model, params, here)[0]) * free, calls + 1
            converged = np.linalg.norm(forces, axis=1).max() < stage.fmax
            if converged or step == stage.max_steps:
                break
            move, state = _update(-forces, state, moved)
            moved = moved + np.asarray(move)
        structure = here
    start = prepare(system, 0)[0].positions
    return system.at(system.positions + (here.positions - start) @ rotation.T), calls, converged


def predict(model: Checkpoint, params: Params, structure: Batch) -> tuple[jax.Array, jax.Array]:
    """Forces on the atoms and on their padding, and the energy without that of the elements."""
    return _network(params, host_graph(structure, model.architecture), model.architecture)


def host_graph(structure: Batch, size: Architecture) -> jraph.GraphsTuple:
    """Each atom's nearest images. Edges that it lacks, and those of the padding, weigh nothing."""
    atoms, k, cell = len(structure.positions), size.neighbours, structure.cell
    wrapped = (
        structure.positions
        - (np.floor(structure.positions @ structure.inverse_cell) * structure.pbc) @ cell
    )
    reach = np.ceil(size.cutoff / plane_spacings(cell)).astype(int) * structure.pbc
    shifts = np.array(list(product(*(range(-n, n + 1) for n in reach)))) @ cell
    images = (shifts[:, None] + wrapped).reshape(-1, 3)
    distance, found = KDTree(images).query(
        wrapped, range(2, k + 3), distance_upper_bound=size.cutoff
    )
    cap, distance, found = np.minimum(distance[:, k:], size.cutoff), distance[:, :k], found[:, :k]
    t = np.clip((1 - distance / cap) / (1 - FADE_FROM), 0, 1)
    weight = t * t * (3 - 2 * t) if size.fade_edges else 1.0 * (distance < size.cutoff)
    vector = images[found % len(images)] - wrapped[:, None]
    nodes = {"number": structure.numbers, "tag": structure.tags, "graph": np.ones(atoms, int)}
    nodes = jax.tree.map(_padded, nodes)
    edges = {"vector": vector, "weight": weight, "sender": found % atoms}
    edges["receiver"] = np.repeat(np.arange(atoms)[:, None], k, axis=1)
    if size.multipole_channels:  # this network needs the same number of edges for every node
        edges = {name: np.concatenate(_padded(values)) for name, values in edges.items()}
    else:
        edges = {name: _padded(values[distance < size.cutoff]) for name, values in edges.items()}
    senders, receivers = edges.pop("sender"), edges.pop("receiver")
    counts = np.array([len(nodes["tag"]) - atoms, atoms])  # the first graph is the padding
    return jraph.GraphsTuple(nodes, edges, receivers, senders, None, counts, counts * k)


@partial(jax.jit, static_argnames="size")
def _network(
    params: Params, graph: jraph.GraphsTuple, size: Architecture
) -> tuple[jax.Array, jax.Array]:
    if size.multipole_channels:
        forces, energy = run_network(graph, params, size, every_repeat=False)
        return forces[0], energy[0, 1]
    params = {path.split("/", 2)[2]: arrays for path, arrays in params.items()}
    mlp, weight = partial(_mlp, params, size), graph.edges["weight"][:, None]
    vector, real = graph.edges["vector"], graph.nodes["graph"][:, None]
    distance = jnp.linalg.norm(vector, axis=1, keepdims=True)
    centres = jnp.linspace(0, size.cutoff, size.basis_size)
    basis = jnp.exp(-0.5 * ((distance - centres) / size.basis_width) ** 2)
    embedded = params["elements"]["embeddings"][graph.nodes["number"]]
    embedded += params["tags"]["embeddings"][graph.nodes["tag"]]
    graph = graph._replace(
        nodes=mlp("node_encoder", embedded), edges=mlp("edge_encoder", basis, vector, distance)
    )

    def received(edges: jax.Array, receivers: jax.Array, count: int) -> jax.Array:
        return jraph.segment_sum(edges * weight, receivers, count) / size.neighbours**0.5

    def process(_: int, graph: jraph.GraphsTuple) -> jraph.GraphsTuple:
        for layer in range(size.layers):
            edge, node = (partial(mlp, f"layer_{layer}/{part}") for part in ("edge", "node"))
            new = jraph.InteractionNetwork(edge, node, received)(graph)
            graph = graph._replace(nodes=graph.nodes + new.nodes, edges=graph.edges + new.edges)
        return graph

    nodes = jax.lax.fori_loop(0, size.repeats, process, graph).nodes
    return mlp("force", nodes), mlp("energy", (mlp("atom_energy", nodes) * real).sum(axis=0))[0]


def _mlp(params: Params, size: Architecture, name: str, *inputs: jax.Array) -> jax.Array:
    layers = [dict(params[f"{name}/hidden_{n}"]) for n in range(size.hidden_layers)]
    if name.endswith("/edge"):
        ends = [params[f"{name.removesuffix('edge')}{end}"]["w"] for end in ("sender", "receiver")]
        layers[0]["w"] = jnp.concatenate([layers[0]["w"], *ends])
    x = jnp.concatenate(inputs, axis=-1)
    for layer in layers:
        x = x @ layer["w"] + layer["b"]
        x = jax.nn.silu(x) if size.activation == "silu" else jax.nn.softplus(x) - np.log(2)
    x = x @ params[f"{name}/output"]["w"] + params[f"{name}/output"]["b"]
    norm = params.get(f"{name}/norm")
    return jax.nn.standardize(x) * norm["scale"] + norm["offset"] if norm else x


_update = jax.jit(ADAMW.update)


def _padded(array: np.ndarray) -> np.ndarray:
    missing = 2 ** (len(array) - 1).bit_length() - len(array)
    return np.concatenate([array, np.zeros((missing, *array.shape[1:]), array.dtype)])
