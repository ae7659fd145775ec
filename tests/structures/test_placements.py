"""Sites, adsorbates and where they start."""

from collections import Counter

import ase.build
import numpy as np
import pytest
from ase import Atoms
from ase.constraints import FixAtoms
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support import ase_slab

from catflow.core.errors import InputError
from catflow.structures.anomalies import find_anomalies
from catflow.structures.binding import binding
from catflow.structures.clean_slabs import clean_slab
from catflow.structures.convert import from_atoms
from catflow.structures.gases import Gases, equation, is_open_shell
from catflow.structures.geometry import pairs_within
from catflow.structures.molecules import LIBRARY, named_adsorbate, own_adsorbate
from catflow.structures.placements import Surface, slab_of
from catflow.structures.system import ADSORBATE


def surface(atoms):
    return Surface(clean_slab(atoms, "slab"))


def alloy():
    atoms = ase_slab(adsorbate=None)
    atoms.symbols[-1] = "Au"
    return atoms


def sites_of(atoms, name="O"):
    placements = surface(atoms).placements(named_adsorbate(name), 0, 0)
    return sorted(", ".join(binding(adslab).values()) for _, adslab in placements)


@pytest.mark.parametrize(
    ("atoms", "counts"),
    [
        (ase.build.fcc111("Pt", (1, 1, 3), vacuum=7), (1, 1, 2)),
        (ase.build.fcc111("Pt", (3, 3, 3), vacuum=7), (1, 1, 2)),
        (ase.build.fcc100("Cu", (2, 2, 3), vacuum=7), (1, 1, 1)),
        (ase.build.bcc110("Fe", (2, 2, 3), vacuum=7), (1, 2, 1)),
        (alloy(), (2, 3, 4)),
    ],
)
def test_each_distinct_site_is_found_once(atoms, counts):
    kinds = Counter(name.rstrip("0123456789") for name in surface(atoms).sites)
    assert (kinds["top"], kinds["bridge"], kinds["hollow"]) == counts


def test_a_step_has_sites_on_its_edge_its_terrace_and_its_foot():
    sites = surface(ase.build.fcc211("Cu", (3, 2, 4), vacuum=7)).sites
    assert len({round(p[2], 2) for name, p in sites.items() if name.startswith("top")}) == 3


def test_sites_have_the_names_that_ase_gives_them():
    for site, name in {
        "ontop": "top Pt",
        "bridge": "bridge Pt2",
        "fcc": "fcc",
        "hcp": "hcp",
    }.items():
        atoms = ase.build.fcc111("Pt", (2, 2, 3), vacuum=7)
        ase.build.add_adsorbate(atoms, "O", {"ontop": 1.85, "bridge": 1.45}.get(site, 1.2), site)
        assert binding(from_atoms(atoms))[0].startswith(f"O: {name}")


@settings(max_examples=8)
@given(st.integers(0, 2**32), st.permutations(range(3)))
def test_a_slab_has_the_same_sites_however_it_is_turned_shifted_and_ordered(seed, axes):
    rng, atoms = np.random.default_rng(seed), alloy()
    atoms.pbc = True
    atoms.set_constraint(FixAtoms(range(4)))
    expected = sites_of(atoms)
    atoms.translate(rng.uniform(-20, 20, 3))
    atoms.wrap()
    turn = Rotation.random(rng=rng).as_matrix()
    atoms.positions, atoms.cell = atoms.positions @ turn, atoms.cell[list(axes)] @ turn
    assert sites_of(atoms[rng.permutation(len(atoms))]) == expected


def test_every_adsorbate_starts_whole_and_near_the_free_face():
    wide = surface(ase_slab(adsorbate=None, size=(3, 3)))
    for name in LIBRARY:
        adsorbate = named_adsorbate(name)
        assert adsorbate.atoms.get_chemical_formula() == Atoms(name).get_chemical_formula()
        assert len(own_adsorbate(name, adsorbate.atoms).atoms) == len(adsorbate.atoms)
        *_, (_, adslab) = wide.placements(adsorbate, 1, 0)
        i, j, _ = pairs_within(adslab, 1.6)
        assert (adslab.tags[i] == adslab.tags[j]).all()
        assert not find_anomalies(adslab, adslab), name
        assert slab_of(adslab).geometry_hash == wide.slab.geometry_hash
        assert not adslab.fixed[adslab.tags == ADSORBATE].any()


def test_more_random_sites_keep_the_earlier_ones_and_another_seed_moves_them():
    def hashes(count, seed):
        placements = surface(alloy()).placements(named_adsorbate("OH"), count, seed)
        return [adslab.geometry_hash for _, adslab in placements]

    assert hashes(5, 0)[:-3] == hashes(2, 0)
    assert not set(hashes(2, 0)) & set(hashes(2, 1))


def test_a_cell_without_room_for_the_adsorbate_is_refused():
    for atoms, name, cause in (
        (ase_slab(adsorbate=None, size=(1, 1)), "OCH2CH3", "repeat the slab"),
        (ase.build.fcc111("Pt", (2, 2, 3), vacuum=3.5, periodic=True), "CO", "add vacuum"),
    ):
        narrow, adsorbate = surface(atoms), named_adsorbate(name)
        with pytest.raises(InputError, match=cause):
            narrow.require_room(adsorbate, list(narrow.placements(adsorbate, 0, 0)))


def test_names_may_have_stars_and_a_wrong_one_gets_a_suggestion():
    assert {named_adsorbate(name).name for name in ("*CH*CH", "CHCH")} == {"*CHCH"}
    assert named_adsorbate("H2O").name == "*OH2"
    for typed, meant in (("*Co", "CO"), ("COOOH", "COOH")):
        with pytest.raises(InputError, match=f"did you mean '{meant}'"):
            named_adsorbate(typed)


def test_a_users_molecule_is_made_whole_and_stood_on_its_binding_atom():
    molecule = ase.build.molecule("CO", cell=(6, 6, 6), pbc=True)  # O comes first
    molecule.wrap()
    standing = own_adsorbate("mine", molecule, [1]).standing_on(1)
    assert standing.positions == pytest.approx(np.array([(0, 0, 1.15), (0, 0, 0)]), abs=0.01)
    with pytest.raises(InputError, match="cannot bind by atom 2"):
        own_adsorbate("mine", molecule, [2])
    with pytest.raises(InputError, match="not one molecule"):
        own_adsorbate("mine", Atoms("H2", [(0, 0, 0), (0, 0, 4)]))


@pytest.mark.parametrize("sources", [{}, {"C": "CO2", "N": "NH3"}, {"O": "O2", "C": "CH4"}])
def test_every_reaction_conserves_the_atoms(sources):
    gases = Gases(sources)
    for adsorbate in map(named_adsorbate, LIBRARY):
        reaction = gases.reaction(adsorbate).items()
        taken = sum(n * np.bincount(gases.boxed(gas).numbers, minlength=20) for gas, n in reaction)
        assert taken == pytest.approx(np.bincount(adsorbate.atoms.numbers, minlength=20))


def test_reactions_are_written_as_chemists_write_them():
    def written(name, **sources):
        return equation(f"*{name}", Gases(sources).reaction(named_adsorbate(name)))

    assert written("CO") == "* + CO → *CO"
    assert written("OOH") == "* + 2 H2O → *OOH + 3/2 H2"
    assert written("O", O="O2") == "* + 1/2 O2 → *O"
    assert (is_open_shell("O2"), is_open_shell("H2O")) == (True, False)
    with pytest.raises(InputError, match="in exactly one way"):
        written("O", O="CO")
    with pytest.raises(InputError, match="H2 has no O"):
        Gases({"O": "H2"})


@pytest.mark.parametrize(
    ("top_layer", "lower_layers", "tops"),
    [
        ([1, 1, 1, 1], [1, 1, 1, 1], 1),
        ([1, -1, -1, 1], [1, 1, -1, -1], 1),  # a shift reverses every moment
        ([1, -1, -1, 1], [1, 1, 1, 1], 2),
    ],
    ids=["ferromagnet", "antiferromagnet", "ferrimagnet"],
)
def test_sites_that_differ_only_in_spin_are_distinct_unless_all_moments_can_turn(
    top_layer, lower_layers, tops
):
    atoms = ase.build.bcc100("Fe", (2, 2, 2), vacuum=8, periodic=True)
    atoms.set_initial_magnetic_moments(lower_layers + top_layer)
    outermost = [name for name, (_, _, z) in surface(atoms).sites.items() if z > -0.1]
    assert sum(name.startswith("top") for name in outermost) == tops
