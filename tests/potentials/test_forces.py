"""Symmetries of the forces, for the starter and for a small network of the paper's form."""

import jax
import numpy as np
import pytest
from ase.build import molecule
from ase.optimize import BFGS
from scipy.spatial.transform import Rotation
from support import adslab, ase_slab

from catflow import GNSCalculator, InputError
from catflow.potentials.architecture import Architecture
from catflow.potentials.checkpoint import Checkpoint
from catflow.potentials.gns import initial_params


@pytest.fixture(scope="module", params=["starter", "paper form"])
def calculator(request):
    if request.param == "starter":
        return GNSCalculator()
    size = Architecture(latent=16, hidden=16, hidden_layers=1, layers=1, repeats=2)
    elements = dict.fromkeys(["H", "C", "O", "Cu", "Pt"], 0.0)
    return GNSCalculator(Checkpoint("force_field", size, initial_params(size, 0), elements))


def assert_same(found, expected):
    assert np.abs(expected).max() > 0.01
    assert np.abs(found - expected).max() < 1e-3 * np.abs(expected).max()


@pytest.mark.parametrize("change", ["three lattice vectors", "just outside", "translated"])
def test_where_atoms_lie_in_the_cell_does_not_matter(calculator, change):
    atoms = adslab()
    moved = atoms.copy()
    if change == "three lattice vectors":
        moved.positions[12] += 3 * moved.cell[1]
    elif change == "just outside":
        moved.positions[8, 0] = -2.6e-5  # from 0
    else:
        moved.translate((17.3, -4.1, -3.0))
        moved.wrap()
    assert_same(calculator.get_forces(moved), calculator.get_forces(atoms))


@pytest.mark.parametrize("seed", range(3))
def test_forces_turn_with_the_slab(calculator, seed):
    atoms, turned = adslab(), adslab()
    rotation = Rotation.random(rng=seed).as_matrix()
    turned.cell, turned.positions = turned.cell[:] @ rotation, turned.positions @ rotation
    assert_same(calculator.get_forces(turned), calculator.get_forces(atoms) @ rotation)


def test_a_cell_smaller_than_the_cutoff_equals_its_repeat(calculator):
    small = adslab(cell="1x1")
    assert_same(
        calculator.get_forces(small * (3, 3, 1)), np.tile(calculator.get_forces(small), (9, 1))
    )


def test_atom_order_does_not_matter_when_the_cap_falls_inside_a_shell(calculator):
    perfect = adslab(layers=4)[:-2]
    order = np.random.default_rng(0).permutation(len(perfect))
    assert_same(calculator.get_forces(perfect[order]), calculator.get_forces(perfect)[order])


def test_a_molecule_needs_no_cell(calculator):
    water = molecule("H2O")
    boxed = water.copy()
    boxed.cell, boxed.pbc = (20, 20, 20), True
    assert_same(calculator.get_forces(boxed), calculator.get_forces(water))


def test_an_unseen_element_is_refused_by_name(calculator):
    atoms = adslab()
    atoms.symbols[5] = "U"
    with pytest.raises(InputError, match="not trained on U "):
        calculator.get_forces(atoms)


def test_ases_optimisers_work_on_an_untagged_slab(caplog):
    atoms = ase_slab()
    atoms.calc = GNSCalculator()
    before = atoms.get_potential_energy()
    assert BFGS(atoms, logfile=None).run(fmax=0.1, steps=100)
    assert atoms.get_potential_energy() < before
    assert caplog.text.count("inferred") == 1


def test_the_calculator_never_falls_back_on_the_starter():
    with pytest.raises(InputError, match="unknown potential 'absent'"):
        GNSCalculator(potential="absent")
    with pytest.raises(InputError, match="is no GNS"):
        GNSCalculator(potential="ase.calculators.emt:EMT")
    with pytest.raises(TypeError, match="model"):
        GNSCalculator(model="mine")


def test_the_default_size_is_the_papers():
    shapes = jax.eval_shape(lambda: initial_params(Architecture(), 0))
    assert sum(leaf.size for leaf in jax.tree.leaves(shapes)) == pytest.approx(38e6, rel=0.01)
