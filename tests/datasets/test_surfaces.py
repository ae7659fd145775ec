"""The slabs of a screening: a user's own, and those cut from a bulk."""

import ase.build
import ase.io
import numpy as np
import pytest
from ase.calculators.emt import EMT
from ase.constraints import FixAtoms
from ase.optimize import BFGS
from ase.spacegroup import crystal
from pymatgen.io.ase import AseAtomsAdaptor
from support import ase_slab

from catflow.core.errors import InputError
from catflow.datasets.surfaces import as_adsorbates, as_slabs, read_slabs
from catflow.dft.vasp.settings import vasp_settings
from catflow.flows.packing import pack, unpack
from catflow.structures.anomalies import find_anomalies
from catflow.structures.facets import Cut, miller_indices
from catflow.structures.geometry import pairs_within
from catflow.structures.placements import Surface
from catflow.structures.surface import slab_axis
from catflow.structures.system import ADSORBATE


def cut(bulk, *miller, **settings):
    bulk.write("bulk.cif")
    return read_slabs("bulk.cif", Cut(list(miller), **settings))


def top_layer(slab):
    return set(slab.numbers[slab.positions[:, 2] > slab.positions[:, 2].max() - 0.1])


def neighbours(slab, cutoff):
    return np.bincount(pairs_within(slab, cutoff)[0], minlength=len(slab))


def test_miller_indices_are_those_of_the_conventional_cell():
    slabs = cut(ase.build.bulk("Pt", a=4.0), "111", "100", "110", "211")
    assert [slab.id for slab in slabs] == ["bulk_111", "bulk_100", "bulk_110", "bulk_211"]
    for slab, coordination in zip(slabs, (9, 8, 7, 7), strict=True):
        counts, z = neighbours(slab, 3.0), slab.positions[:, 2]
        assert (counts[z.argmax()], counts.max(), slab_axis(slab)) == (coordination, 12, 2)
        assert np.linalg.norm(slab.cell[:2], axis=1).min() >= 8
        assert slab.cell[2] == pytest.approx([0, 0, np.ptp(z) + 20], abs=1e-4)
        assert (slab.fixed == (z < z.max() - 3)).all()


def test_each_termination_comes_once_and_can_be_chosen():
    bulk = ase.build.bulk("Cu", a=3.75, cubic=True)
    bulk.symbols[0] = "Au"
    slabs = cut(bulk, "100", "111", width=3)
    assert sorted(map(sorted, map(top_layer, slabs))) == [[29], [29, 79], [29, 79]]
    (second,) = cut(bulk, "100", width=3, terminations=[2])
    assert (second.id, second.geometry_hash) == ("bulk_100_t2", slabs[1].geometry_hash)
    with pytest.raises(InputError, match=r"\(100\) has terminations 1 to 2, not 3"):
        cut(bulk, "100", terminations=[3])


def test_miller_indices_are_read_as_people_write_them():
    texts = {"111": (1, 1, 1), "1-10": (1, -1, 0), "001": (0, 0, 1), "10-10": (1, 0, 0)}
    texts |= {"(2, 1, 1)": (2, 1, 1), "220": (1, 1, 0), "0001": (0, 0, 1)}
    assert {text: miller_indices(text) for text in texts} == texts
    for text in ("000", "1111", "1x1", "11", ""):
        with pytest.raises(InputError, match="expected indices"):
            miller_indices(text)


@pytest.mark.parametrize(
    ("atoms", "miller", "cause"),
    [
        (ase.build.bulk("Pt"), [], "it is a bulk; .*--miller"),
        (ase_slab(adsorbate=None), ["111"], "it is no bulk"),
        (ase_slab(adsorbate="O"), [], "already carries the adsorbate O;"),
        (ase.build.molecule("CO"), [], "it is no slab"),
    ],
)
def test_what_is_no_clean_slab_is_refused_with_its_file(atoms, miller, cause):
    atoms.write("given.extxyz")
    with pytest.raises(InputError, match=rf"given\.extxyz: .*{cause}"):
        read_slabs("given.extxyz", Cut(miller))


def test_an_oxide_a_sheet_and_a_tagged_overlayer_are_all_slab():
    rutile = crystal(
        "TiO", [(0, 0, 0), (0.305, 0.305, 0)], spacegroup=136, cellpar=[4.6, 4.6, 2.96, 90, 90, 90]
    )
    covered = ase_slab(adsorbate="O")
    covered.set_tags([0] * 4 + [1] * 9)
    given = [
        ase.build.surface(rutile, (1, 1, 0), 3, vacuum=8),
        ase.build.graphene(vacuum=8),
        covered,
    ]
    oxide, *_ = slabs = as_slabs(given)
    assert not any(ADSORBATE in slab.tags for slab in slabs)
    assert oxide.fixed[oxide.positions[:, 2].argmin()]
    assert not oxide.fixed[oxide.positions[:, 2].argmax()]


def test_an_oblique_cell_is_straightened_without_moving_a_bond():
    atoms = ase_slab(adsorbate=None)
    expected = neighbours(as_slabs([atoms])[0], 3.0)
    atoms.pbc, atoms.cell[2, 0] = True, 3.3
    atoms.translate((0, 0, 10))
    atoms.wrap()
    (slab,) = as_slabs([atoms])
    assert slab.cell[2, :2] == pytest.approx(0)
    assert (neighbours(slab, 3.0) == expected).all()


def test_a_relaxation_of_a_slab_is_one_slab_at_its_end():
    atoms = ase_slab(adsorbate=None, size=(1, 1))
    atoms.set_constraint(FixAtoms([0]))
    atoms.calc = EMT()
    with BFGS(atoms, trajectory="relaxed.traj", logfile=None) as optimiser:
        optimiser.run(0.01)
    (slab,) = read_slabs("relaxed.traj", Cut())
    assert (slab.id, slab.fixed.tolist()) == ("relaxed", [True, False, False])
    assert slab.positions == pytest.approx(atoms.positions)


def test_adsorbates_come_by_name_and_from_files_once_each():
    ase.build.molecule("HCOOH").write("acid.xyz")
    found = as_adsorbates(["CO,*OH", "*CO", "acid.xyz"], {"acid": [2]})
    assert [(a.name, a.binding) for a in found] == [("*CO", (0,)), ("*OH", (0,)), ("*acid", (2,))]
    ase.build.molecule("CO").write("CO.xyz")
    with pytest.raises(InputError, match=r"two different adsorbates are called \*CO"):
        as_adsorbates(["CO", "CO.xyz"])
    with pytest.raises(InputError, match="did you mean 'acid'"):
        as_adsorbates(["acid.xyz"], {"acids": [2]})


@pytest.mark.parametrize("name", ["run", "run/XDATCAR"])
def test_a_bulk_that_was_relaxed_is_cut_from_its_last_geometry(tmp_path, name):
    first, last = (ase.build.bulk("Cu", a=a) for a in (3.5, 3.7))
    (tmp_path / "run").mkdir()
    for file, frames in {"POSCAR": first, "CONTCAR": last, "XDATCAR": [last] * 3}.items():
        ase.io.write(f"run/{file}", frames)
    ase.io.write("run/CHGCAR", first, format="vasp")
    (slab,) = read_slabs(name, Cut(["100"]))
    assert np.linalg.norm(pairs_within(slab, 3)[2], axis=1) == pytest.approx(3.7 / 2**0.5)


@pytest.mark.parametrize("size", [(2, 2, 5), (3, 3, 7)])
def test_a_vacancy_does_not_send_adsorbates_under_a_slab_whose_centre_is_fixed(size):
    atoms = ase.build.fcc111("Pt", size, vacuum=8)
    atoms.constraints = FixAtoms(mask=atoms.get_tags() == (size[2] + 1) // 2)
    del atoms[-1]
    surface = Surface(*as_slabs([atoms]))
    for _, adslab in surface.placements(*as_adsorbates(["H"]), 0, 0):
        assert adslab.positions[-1, 2] > atoms.positions[:, 2].mean()


def test_no_placement_starts_intercalated_where_an_exposed_layer_is_fixed():
    atoms = ase.build.fcc110("Cu", (2, 2, 4), vacuum=8)
    atoms.constraints = FixAtoms(mask=atoms.get_tags() > 1)
    for _, adslab in Surface(*as_slabs([atoms])).placements(*as_adsorbates(["O"]), 0, 0):
        assert (find_anomalies(adslab, adslab), adslab.fixed.sum()) == ((), 12)


def test_a_relaxed_file_gives_the_geometry_and_its_initial_one_the_constraints():
    atoms = ase.build.fcc111("Pt", (2, 2, 4), vacuum=8, periodic=True)
    atoms.constraints = FixAtoms(mask=atoms.get_tags() < 3)  # it faces down
    atoms.write("slab.vasp")
    atoms.positions[0, 2] += 0.1
    atoms.write("slab_relaxed.cif")
    (slab,) = read_slabs(".", Cut())
    assert (slab.id, slab.fixed.tolist()) == ("slab", [False] * 8 + [True] * 8)
    assert slab.positions[:, 2] == pytest.approx(atoms.positions[:, 2])


def test_several_bulks_are_cut_with_their_relaxed_cells():
    for name, scale in (("bulks", 1), ("bulks_relaxed", 1.02)):
        lattices = {"Cu": 3.6 * scale, "Pt": 3.9 * scale}
        ase.io.write(f"{name}.extxyz", [ase.build.bulk(m, a=a) for m, a in lattices.items()])
    widths = [slab.cell[0, 0] * 2**0.5 for slab in read_slabs(".", Cut(["111"], width=1))]
    assert widths == pytest.approx([3.6 * 1.02, 3.9 * 1.02], abs=1e-4)


def test_opposed_moments_reach_every_adslab_and_are_not_lost_in_a_cut():
    bulk = ase.build.bulk("NiO", "rocksalt", a=4.2, cubic=True)
    bulk.set_initial_magnetic_moments([2, 0.1, -2, 0.1, -2, -0.1, 2, 0])
    atoms = bulk.repeat((1, 1, 2))
    atoms.center(8, axis=2)
    ase.io.write("bulk.extxyz", bulk)
    AseAtomsAdaptor.get_structure(atoms).to("slab.json")
    surface = Surface(*read_slabs("slab.json", Cut()))
    _, adslab = next(surface.placements(*as_adsorbates(["H"]), 0, 0))
    assert unpack(pack(adslab)).spins.tolist() == [1, 0, -1, 0, -1, 0, 1, 0] * 2 + [1]
    magmom = vasp_settings("adsorption").plan(adslab).incar["MAGMOM"]
    assert magmom == "1*2 2*-2 2*2 2*-2 1*2 8*0 1*1"
    with pytest.raises(InputError, match="would lose its opposed magnetic moments"):
        read_slabs("bulk.extxyz", Cut(["100"]))
