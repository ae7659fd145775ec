import numpy as np
import pytest
from ase.build import molecule
from hypothesis import given
from hypothesis import strategies as st
from support import adslab

from catflow.analysis.adsorbates import adsorbate_rmsd, composition
from catflow.structures.convert import from_atoms


def methanol_on_copper():
    """The last six atoms are C, O, H, the hydroxyl's H, H and H."""
    atoms, methanol = adslab("H")[:-1], molecule("CH3OH")
    methanol.translate((0, 0, atoms.positions[:, 2].max() + 3))
    methanol.set_tags(2)
    return from_atoms(atoms + methanol, "x")


SYSTEM = methanol_on_copper()
METHYL, HYDROXYL = [-4, -2, -1], -3


def test_the_adsorbate_and_the_slab_are_named_apart():
    assert composition(SYSTEM) == ("CH4O", ["Cu"])


@given(st.permutations(METHYL), st.integers(-3, 3), st.floats(0, 0.3))
def test_equivalent_atoms_and_periodic_images_count_as_the_same(order, cells, shift):
    moved = SYSTEM.positions + np.array([0, 0, shift])
    moved[METHYL] = moved[order] + cells * SYSTEM.cell[0]
    assert adsorbate_rmsd(SYSTEM, SYSTEM.positions, moved) == pytest.approx(shift, abs=1e-9)


def test_atoms_of_one_element_with_other_bonds_do_not_swap():
    swapped = SYSTEM.positions.copy()
    swapped[[HYDROXYL, -1]] = swapped[[-1, HYDROXYL]]
    assert adsorbate_rmsd(SYSTEM, SYSTEM.positions, swapped) > 1


def test_a_bare_slab_has_no_adsorbate():
    slab = from_atoms(adslab("H")[:-1], "x")
    assert composition(slab) == (None, ["Cu"])
    assert adsorbate_rmsd(slab, slab.positions, slab.positions) is None
