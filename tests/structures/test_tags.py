"""Tags and masks for structures that do not follow OC20's conventions."""

import ase.io
import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk, graphene, molecule, surface
from ase.constraints import FixAtoms, FixCartesian, FixedPlane
from support import adslab, ase_slab, shared

from catflow.core.errors import InputError
from catflow.structures.convert import from_atoms, from_many


@pytest.mark.parametrize("layers", [1, 2, 3, 4])
@pytest.mark.parametrize("adsorbate", ["O", None])
def test_layer_numbers_are_not_taken_for_tags(layers, adsorbate):
    system = from_atoms(ase_slab(layers, adsorbate))
    assert system.tags.tolist() == [0] * 4 * (layers - 1) + [1] * 4 + [2] * bool(adsorbate)
    assert system.fixed.tolist() == (system.tags == 0).tolist()


def test_the_log_says_what_was_inferred(caplog):
    untagged = ase_slab()
    untagged.set_tags(0)
    from_many([adslab()])
    assert not caplog.text
    assert from_many([untagged], ["slab.cif"])[0].tags.tolist() == [0] * 8 + [1] * 4 + [2]
    assert "slab.cif: structure 0: tags were absent, partial or layer numbers" in caplog.text
    assert "subsurface atoms (tag 0) are fixed" in caplog.text


@pytest.mark.parametrize("constraint", [FixAtoms(range(4)), FixCartesian(range(4))])
def test_the_users_constraints_win(constraint):
    atoms = ase_slab(4)
    atoms.set_constraint(constraint)
    system = from_atoms(atoms)
    assert np.flatnonzero(system.fixed).tolist() == [0, 1, 2, 3]
    assert system.tags.tolist() == [0] * 4 + [1] * 12 + [2]


def test_oc20_tags_are_kept_whatever_is_fixed():
    atoms = adslab()
    atoms.set_constraint(FixAtoms([0, 9]))
    system = from_atoms(atoms)
    assert system.tags.tolist() == atoms.get_tags().tolist()
    assert np.flatnonzero(system.fixed).tolist() == [0, 9]


@pytest.mark.parametrize("turn", ["upside down", "across z = 0", "normal along x"])
def test_tags_do_not_depend_on_where_the_slab_lies(turn):
    atoms = ase_slab()
    atoms.pbc = True
    if turn == "upside down":
        atoms.positions[:, 2] *= -1
    elif turn == "across z = 0":
        atoms.positions[:, 2] -= atoms.positions[:, 2].mean()
        atoms.wrap()
    else:
        atoms.cell, atoms.positions = atoms.cell[:][::-1, ::-1], atoms.positions[:, ::-1]
    assert from_atoms(atoms).tags.tolist() == [0] * 8 + [1] * 4 + [2]


def test_other_uses_of_tags_are_not_taken_for_oc20s():
    marked, alloy = ase_slab(), ase_slab(2, adsorbate=None)
    marked.set_tags([0] * 12 + [1])
    alloy.symbols[-1] = "Cu"
    assert from_atoms(marked).tags.tolist() == [0] * 8 + [1] * 4 + [2]
    assert from_atoms(alloy).tags.tolist() == [0] * 4 + [1] * 4


@pytest.mark.parametrize("how", ["frozen slab", "only the adsorbate tagged"])
def test_a_slab_always_has_a_surface(how):
    atoms = ase_slab()
    if how == "frozen slab":
        atoms.set_constraint(FixAtoms(range(12)))
    else:
        atoms.set_tags([0] * 12 + [2])
    system = from_atoms(atoms)
    assert system.tags.tolist() == [0] * 8 + [1] * 4 + [2]
    assert system.fixed.sum() == (12 if how == "frozen slab" else 8)


def test_a_tagged_metal_adatom_is_no_layer():
    atoms = ase_slab(adsorbate="Cu", size=(1, 1))
    atoms.set_tags([0, 0, 1, 2])
    assert from_atoms(atoms).tags.tolist() == [0, 0, 1, 2]


def test_the_adsorbates_of_real_rough_surfaces_are_found():
    for path in sorted(shared("oc20/trajectories").glob("*.traj")):
        for index in (0, -1):
            system = from_atoms(ase.io.read(path, index))
            expected = np.where(np.isin(system.numbers, [1, 6, 7, 8]), 2, ~system.fixed)
            assert system.tags.tolist() == expected.tolist(), path.name


def test_a_molecule_is_all_adsorbate_and_all_free():
    system = from_atoms(molecule("H2O"))
    assert system.tags.tolist() == [2, 2, 2]
    assert not system.fixed.any()


def oxide(adsorbate):
    slab = surface(bulk("MgO", "rocksalt", a=4.2, cubic=True), (1, 0, 0), 2, vacuum=8)
    slab += Atoms(adsorbate, [(0, 0, slab.positions[:, 2].max() + 1.9)])
    slab.set_tags(0)
    return slab


def bridged_oxide():
    """As on rutile (110), the slab's own oxygen sticks out nearly as far as the adsorbate."""
    slab = oxide("O")
    low, high = slab.positions[:, 2].min(), slab.positions[:-1, 2].max()
    return slab + Atoms("O2", [(2.1, 2.1, high + 1.6), (2.1, 2.1, low - 1.6)])


def test_the_oxygen_of_an_oxide_is_no_adsorbate():
    assert np.flatnonzero(from_atoms(oxide("H")).tags == 2).tolist() == [16]


def constrained(constraint):
    atoms = adslab()
    atoms.set_constraint(constraint)
    return atoms


@pytest.mark.parametrize(
    ("atoms", "cause"),
    [
        (oxide("O"), "O occurs both in the slab and on top of it"),
        (ase_slab() + Atoms("O", [(0, 0, 6.5)]), "O lies on both faces"),
        (bridged_oxide(), "O occurs both in the slab and on top of it"),
        (graphene(size=(4, 4, 1), vacuum=8) + Atoms("Pt", [(0, 0, 10)]), "made of non-metals"),
        (bulk("Cu"), "no vacuum"),
        (constrained(FixedPlane([12], (0, 0, 1))), "FixedPlane constraint is not supported"),
        (constrained(FixCartesian([12], (1, 1, 0))), "either wholly fixed or free"),
        (Atoms("H10001"), "the limit is 10,000"),
    ],
)
def test_an_ambiguous_structure_names_its_cause(atoms, cause):
    with pytest.raises(InputError, match=f"^slab.traj: structure 7: .*{cause}"):
        from_atoms(atoms, "7", "slab.traj")
