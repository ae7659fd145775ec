from pathlib import Path

import ase.io
import numpy as np
import pytest
from support import adslab, fixed_indices

import catflow
from catflow.datasets.files import read_systems
from catflow.datasets.mini import ENTRIES, initial_structure
from catflow.datasets.trajectories import as_starting_points


@pytest.mark.parametrize(
    "name", ["a.extxyz", "a.traj", "POSCAR", "a.json", "a.db", "a b é@1.extxyz.gz"]
)
def test_formats_keep_order_tags_and_mask(name):
    atoms = adslab(layers=4, fixed_layers=2)
    ase.io.write(name, atoms)
    (found,) = catflow.read(name)
    assert found.numbers.tolist() == atoms.numbers.tolist()
    assert found.positions == pytest.approx(atoms.positions, abs=1e-7)
    assert found.get_tags().tolist() == atoms.get_tags().tolist()
    assert fixed_indices(found) == fixed_indices(atoms)


def test_ids_are_unique_and_selections_keep_them():
    for folder in "ab":
        Path(folder).mkdir()
        ase.io.write(f"{folder}/POSCAR", adslab())
    ase.io.write("many.extxyz", [adslab()] * 3)
    systems = read_systems(["a", "b/POSCAR", "many.extxyz@1:", "many.extxyz@0"])
    assert [s.id for s in systems] == ["a-POSCAR", "b-POSCAR", "many-1", "many-2", "many-0"]
    assert len({system.id for system in read_systems(["a", "a"])}) == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        ("", "empty"),
        ("3\n\nCu 0 0 0\n", "cannot be read"),
        ("\0\1", "cannot be read"),
    ],
)
def test_an_unreadable_file_is_named(content, cause):
    if content is not None:
        Path("slab.extxyz").write_text(content)
    with pytest.raises(catflow.InputError, match=rf"^slab\.extxyz: .*{cause}"):
        catflow.read("slab.extxyz")


def test_an_absent_oc20_split_says_where_it_goes(monkeypatch, tmp_path):
    monkeypatch.setenv("CATFLOW_DATA", str(tmp_path))
    with pytest.raises(catflow.InputError, match="is2re/all/val_ood_both"):
        catflow.read("ood_both")


def test_several_sites_in_one_file_are_no_trajectory():
    ase.io.write("sites.traj", [adslab(offset=(x, 0, 2)) for x in (0, 0.3, 1.3)])
    assert len(as_starting_points(read_systems(["sites.traj"]))) == 3


def test_mini_is_what_its_definition_says():
    for entry, atoms in zip(ENTRIES, catflow.read("mini"), strict=True):
        expected, fixed = initial_structure(entry), fixed_indices(atoms)
        assert atoms.info["id"] == expected.info["id"]
        assert atoms.positions == pytest.approx(expected.positions, abs=1e-7)
        assert (atoms.get_tags() < 2).sum() == 3 * len(fixed) <= 6
        assert np.array_equal(atoms.arrays["pos_relaxed"][fixed], atoms.positions[fixed])
        assert atoms.info["reference_fmax"] < 0.035
