import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import adslab

from catflow.potentials.architecture import Architecture
from catflow.potentials.batch import Shape, prepare, stack
from catflow.potentials.neighbours import neighbour_graph
from catflow.relaxation.springs import find_springs
from catflow.structures.convert import from_atoms

SHAPE = Shape(slots=2, width=16, nodes=32, candidates=512)


@jax.jit
def hessian_and_solution(batch, force):
    """Of the second slot, whose atoms do not start at the graph's first node."""
    springs = find_springs(neighbour_graph(batch, SHAPE, Architecture()), batch)
    own = jax.tree.map(lambda array: array[1], springs)
    return jax.jacobian(own.times)(force), own.solve(force)


def rattled(seed, cell):
    """The free atoms' Hessian, a force on them and their move, and the move of the fixed ones."""
    rng, atoms = np.random.default_rng(seed), adslab(cell=cell)
    atoms.positions += rng.normal(0, 0.15, (len(atoms), 3))
    batch = stack([prepare(from_atoms(a), 6.0)[0] for a in (adslab("H"), atoms)], SHAPE)
    free = batch.free[1]
    force = (rng.normal(size=(SHAPE.width, 3)) * free[:, None]).astype("f4")
    hessian, move = jax.device_get(hessian_and_solution(batch, force))
    matrix = hessian[free][:, :, free].reshape(3 * free.sum(), -1)
    return matrix, force[free].ravel(), move[free].ravel(), move[~free]


@given(st.integers(0, 2**32), st.sampled_from(["1x1", "2x2"]))
def test_springs_are_symmetric_and_positive_and_hold_fixed_atoms(seed, cell):
    matrix, _, _, of_fixed = rattled(seed, cell)
    assert matrix == pytest.approx(matrix.T, abs=1e-2)
    assert np.linalg.eigvalsh(matrix).min() > 0.4
    assert not of_fixed.any()


def test_the_rough_solution_leaves_under_a_tenth_of_the_force():
    """No invariant, so the seeds are fixed: about one structure in 150 leaves a little more."""
    for seed in range(30):
        matrix, force, move, _ = rattled(seed, "1x1" if seed % 2 else "2x2")
        assert np.linalg.norm(matrix @ move - force) < 0.1 * np.linalg.norm(force)
