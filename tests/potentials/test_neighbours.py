import jax
import numpy as np
import pytest
from ase.build import molecule
from ase.neighborlist import neighbor_list
from support import adslab

from catflow.potentials import neighbours
from catflow.potentials.architecture import Architecture
from catflow.potentials.batch import Shape, prepare, stack
from catflow.structures.convert import from_atoms

SHAPE = Shape(slots=2, width=16, nodes=32, candidates=512)
HARD_CAP = Architecture(fade_edges=False)
graph_of = jax.jit(neighbours.neighbour_graph, static_argnums=(1, 2))


def crossing_slab(pbc, cell="2x2"):
    atoms = adslab(cell=cell)
    atoms.positions += np.random.default_rng(0).normal(0, 0.1, (len(atoms), 3))
    atoms.positions[:, 2] -= 3.5
    atoms.pbc = pbc
    atoms.wrap()
    return atoms


def skewed():
    atoms = crossing_slab(True)
    atoms.cell[1] += 4 * atoms.cell[0]
    return atoms


def batch_of(*structures):
    return stack([prepare(from_atoms(atoms), 6.0)[0] for atoms in structures], SHAPE)


@pytest.mark.parametrize(
    "atoms",
    [
        crossing_slab(True),
        crossing_slab([True, True, False]),
        crossing_slab(True, "1x1"),
        skewed(),
        molecule("CH3CH2OH"),
    ],
    ids=["TTT", "TTF", "1x1", "skewed", "molecule"],
)
def test_neighbours_equal_those_of_ase(atoms):
    first = adslab("H", "Pt", "2x1")  # so that the structure does not start at node 0
    graph = jax.device_get(graph_of(batch_of(first, atoms), SHAPE, HARD_CAP))
    i, j, distances = neighbor_list("ijd", atoms, 6.0)
    for atom in range(len(atoms)):
        edges = (graph.receivers == len(first) + atom) & (graph.edges["weight"] > 0)
        ours = np.linalg.norm(graph.edges["vector"][edges], axis=1)
        assert np.sort(ours) == pytest.approx(np.sort(distances[i == atom])[:20], abs=1e-4)
        for sender, distance in zip(graph.senders[edges] - len(first), ours, strict=True):
            assert np.abs(distances[(i == atom) & (j == sender)] - distance).min() < 1e-4


def test_searching_in_pieces_finds_the_same(monkeypatch):
    batch = batch_of(crossing_slab(True))
    whole = graph_of(batch, SHAPE, HARD_CAP)
    monkeypatch.setattr(neighbours, "DISTANCES_AT_ONCE", 5 * SHAPE.candidates)
    pieces = jax.jit(lambda b: neighbours.neighbour_graph(b, SHAPE, HARD_CAP))(batch)
    assert np.array_equal(whole.senders, pieces.senders)
