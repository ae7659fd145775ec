from dataclasses import replace
from pathlib import Path

import ase.io
import numpy as np
import pytest
from ase.calculators.singlepoint import SinglePointCalculator
from ase.constraints import FixAtoms
from support import adslab, fixed_indices

import catflow
from catflow.datasets.files import read_systems
from catflow.datasets.mini import ENTRIES, initial_structure
from catflow.datasets.output import write_structures
from catflow.datasets.trajectories import as_starting_points
from catflow.structures.convert import from_atoms, to_atoms
from catflow.structures.system import Energy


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
    def starts(offsets, ids=(), forces=(1, 0.01)):
        frames = [adslab(offset=(*offset, 2)) for offset in offsets]
        for index, atoms in enumerate(frames):
            atoms.calc = SinglePointCalculator(
                atoms, energy=-index, forces=np.full((14, 3), forces[index])
            )
            atoms.info = {"id": ids[index]} if ids else {}
        ase.io.write("frames.traj", frames)
        return len(as_starting_points(read_systems(["frames.traj"])))

    assert starts([(0, 0), (0.2, 0)]) == 1
    assert starts([(0, 0), (0.64, 0.37)]) == 2
    assert starts([(0, 0), (0.2, 0)], ids=["site0", "site1"]) == 2
    assert starts([(0, 0), (0.2, 0)], forces=(0.02, 0.015)) == 2


def test_ids_and_free_atoms_survive_extxyz():
    names, structures = ["001", "1_0", "1.10", "T", "1323130", 'a "b" é'], []
    for name in names:
        atoms = adslab()
        atoms.info = {"id": name, "energy": 5.0}
        atoms.set_constraint(FixAtoms([]))
        structures.append(
            to_atoms(replace(from_atoms(atoms), energy=Energy(1, "total", "x")), atoms)
        )
    write_structures(Path("out.extxyz"), structures)
    found = read_systems(["out.extxyz"])
    assert [system.id for system in found] == names
    assert [(system.fixed.any(), system.energy.value) for system in found] == [(False, 1)] * 6


def test_selective_dynamics_can_free_every_atom():
    ase.io.write("POSCAR", adslab())
    Path("POSCAR").write_text(Path("POSCAR").read_text().replace(" F", " T"))
    assert not read_systems(["POSCAR"])[0].fixed.any()


def test_mini_is_what_its_definition_says():
    for entry, atoms in zip(ENTRIES, catflow.read("mini"), strict=True):
        expected, fixed = initial_structure(entry), fixed_indices(atoms)
        assert atoms.info["id"] == expected.info["id"]
        assert atoms.positions == pytest.approx(expected.positions, abs=1e-7)
        assert (atoms.get_tags() < 2).sum() == 3 * len(fixed) <= 6
        assert np.array_equal(atoms.arrays["pos_relaxed"][fixed], atoms.positions[fixed])
        assert atoms.info["reference_fmax"] < 0.035


@pytest.mark.parametrize("suffix", ["extxyz", "traj"])
def test_an_interruption_keeps_the_old_output_and_what_was_done(suffix):
    def interrupted():
        yield from catflow.read("mini@:2")
        raise KeyboardInterrupt

    write_structures(Path(f"out.{suffix}"), catflow.read("mini"))
    with pytest.raises(KeyboardInterrupt):
        write_structures(Path(f"out.{suffix}"), interrupted())
    assert [len(catflow.read(f"{name}.{suffix}")) for name in ("out", "out.partial")] == [6, 2]
