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


@given(st.integers(0, 2**32), st.sampled_from(["1x1", "2x2"]))
def test_springs_are_symmetric_and_positive_and_hold_fixed_atoms(seed, cell):
    rng, atoms = np.random.default_rng(seed), adslab(cell=cell)
    atoms.positions += rng.normal(0, 0.15, (len(atoms), 3))
    batch = stack([prepare(from_atoms(a), 6.0)[0] for a in (adslab("H"), atoms)], SHAPE)
    free = batch.free[1]
    force = (rng.normal(size=(SHAPE.width, 3)) * free[:, None]).astype("f4")
    hessian, move = jax.device_get(hessian_and_solution(batch, force))
    matrix = hessian[free][:, :, free].reshape(3 * free.sum(), -1)
    assert matrix == pytest.approx(matrix.T, abs=1e-2)
    assert np.linalg.eigvalsh(matrix).min() > 0.4
    assert np.linalg.norm(matrix @ move[free].ravel() - force[free].ravel()) < 0.1 * np.linalg.norm(
        force
    )
    assert not move[~free].any()
