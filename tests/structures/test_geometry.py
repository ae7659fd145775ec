import numpy as np
import pytest
from ase import Atoms
from ase.geometry import find_mic
from ase.neighborlist import neighbor_list
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support import adslab, ase_slab

from catflow.structures.anomalies import find_anomalies
from catflow.structures.checks import defect
from catflow.structures.convert import as_given, from_atoms
from catflow.structures.geometry import displacement, may_have_pairs, pairs_within, rmsd
from catflow.structures.surface import periodic_box, standard_rotation

seeds = st.integers(0, 2**31)


@given(seeds, st.floats(0.05, 3))
def test_the_shortcuts_agree_with_ase_in_any_skewed_cell(seed, length):
    rng = np.random.default_rng(seed)
    cell = np.diag(rng.uniform(4, 9, 3)) + np.tril(rng.uniform(-6, 6, (3, 3)), -1)
    atoms = Atoms("H6", rng.uniform(-12, 12, (6, 3)), cell=cell, pbc=True)
    system, moves = as_given(atoms, "", ""), rng.normal(0, length, (6, 3))
    found = displacement(system, system.positions + moves + rng.integers(-2, 3, (6, 3)) @ cell)
    assert found == pytest.approx(find_mic(moves, cell)[0], abs=1e-9)
    assert may_have_pairs(system, length) or not len(neighbor_list("i", atoms, length))


@given(seeds)
def test_lattice_vectors_add_nothing_to_a_distance(seed):
    rng = np.random.default_rng(seed)
    system = from_atoms(adslab())
    move = rng.uniform(-0.5, 0.5, (len(system), 3))
    images = rng.integers(-3, 4, (len(system), 3)) @ system.cell
    assert displacement(system, system.positions + move + images) == pytest.approx(move)
    assert rmsd(system, system.positions + images) == pytest.approx(0, abs=1e-12)


@given(seeds, st.sampled_from(["1x1", "2x1", "r3"]), st.booleans())
def test_pairs_are_those_that_ase_finds(seed, cell, periodic_z):
    atoms = adslab(cell=cell)
    atoms.positions += np.random.default_rng(seed).normal(0, 3, (len(atoms), 3))
    atoms.pbc[2] = periodic_z
    i, j, vectors = pairs_within(from_atoms(atoms), 5.0)
    ours = sorted(zip(i, j, np.linalg.norm(vectors, axis=1), strict=True))
    theirs = sorted(zip(*neighbor_list("ijd", atoms, 5.0), strict=True))
    assert np.array(ours) == pytest.approx(np.array(theirs))


@given(seeds)
def test_every_orientation_has_the_same_standard_frame(seed):
    upright, turned = adslab(), adslab()
    rotation = Rotation.random(rng=seed).as_matrix()
    turned.cell, turned.positions = turned.cell[:] @ rotation, turned.positions @ rotation
    assert turned.positions @ standard_rotation(from_atoms(turned)) == pytest.approx(
        upright.positions, abs=1e-9
    )


def test_a_slab_without_a_third_vector_gets_vacuum():
    system = from_atoms(ase_slab(vacuum=None))
    assert periodic_box(system)[2, 2] == pytest.approx(np.ptp(system.positions[:, 2]) + 15)


def test_atoms_that_coincide_across_the_boundary_are_a_defect():
    atoms = adslab()
    atoms.positions[5] = atoms.positions[2] + atoms.cell[0]
    assert "atoms 2 and 5 coincide" in defect(from_atoms(atoms))
    assert defect(from_atoms(adslab())) is None


@pytest.mark.parametrize(
    ("atoms", "move", "expected"),
    [
        ([-1, -2], (0.2, 0, -0.1), ()),
        ([-1], (0, 0, 1.5), ("dissociated",)),
        ([-1, -2], (0, 0, 3.0), ("desorbed",)),
        ([-1, -2], (1.0, 0.6, -5.0), ("intercalated",)),
        ([10], (0, 0, 5.5), ("surface_changed",)),
    ],
)
def test_anomalies(atoms, move, expected):
    system = from_atoms(adslab())
    positions = system.positions.copy()
    positions[atoms] += move
    assert find_anomalies(system, system.at(positions)) == expected
