"""Folders, patterns, the ids that their files get, and references paired by name."""

from pathlib import Path

import ase.io
import pytest
from hypothesis import given
from hypothesis import strategies as st

import catflow
from catflow.datasets.files import read_systems
from catflow.datasets.ids import unique_ids
from catflow.datasets.listing import list_starts
from catflow.datasets.shards import ShardSet, shards_of
from catflow.structures.geometry import rmsd
from datasets.samples import SLAB, pw_output, text_of, write


def lifted(height=0.1, **info):
    atoms = SLAB.copy()
    atoms.positions[-1, 2] += height
    atoms.info = info
    return atoms


def save(name, atoms):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    if name.endswith(".out"):
        write(name, pw_output(SLAB, lifted(0.05), atoms))
    elif name.endswith(".in"):
        write(name, text_of("espresso-in", atoms))
    else:
        ase.io.write(name, atoms)


def test_vasp_runs_in_many_folders(caplog, cli):
    for run in ("Pt/top", "Pt/fcc", "Cu/top"):
        save(f"my [runs]/{run}/POSCAR", SLAB)
        save(f"my [runs]/{run}/CONTCAR", lifted())
        for other in ("INCAR", "OUTCAR", "slurm-1.out", "README.md", "custodian.json"):
            write(f"my [runs]/{run}/{other}", "[]\n")
    write("my [runs]/Pt/top/CONTCAR", "")  # as while VASP starts
    ids = ["Cu-top-POSCAR", "Pt-fcc-POSCAR", "Pt-top-POSCAR"]
    for name in ("my [runs]", "my [runs]/*/*", "my [runs]/**/*CAR"):
        listing = list_starts(name)
        assert listing.ids == ids
        assert [system.reference is not None for system in listing.systems] == [True, True, False]
    assert "my [runs]: not read: " in caplog.text
    assert all(system.reference is None for system in read_systems(["my [runs]/*/*/POSCAR"]))
    cli("inputs", "vasp", "my [runs]", "-o", "out")
    assert sorted(path.name for path in Path("out").iterdir()) == ids


def test_subfolders_beside_structures_are_left_out_and_named(caplog):
    save("set/a.xyz", SLAB)
    save("set/held_out/b.xyz", SLAB)
    assert [system.id for system in read_systems(["set"])] == ["a"]
    assert "not read: set/held_out" in caplog.text


@pytest.mark.parametrize(
    ("initial", "relaxed"),
    [
        ("a_initial.xyz", "a_relaxed.xyz"),
        ("a.vasp", "a-final.cif"),
        ("initial/a.traj", "relaxed/a.xyz.gz"),
        ("start/POSCAR", "final/CONTCAR"),
        ("final/POSCAR", "final/CONTCAR"),
        ("a.in", "a.out"),
    ],
)
def test_a_pair_is_one_structure_with_a_reference(initial, relaxed):
    save(f"set/{initial}", SLAB)
    save(f"set/{relaxed}", lifted())
    (system,) = read_systems(["set"])
    assert system.positions == pytest.approx(SLAB.positions, abs=1e-7)
    assert rmsd(system.at(system.reference), lifted().positions) < 1e-4
    assert len(read_systems([f"set/{initial}", f"set/{relaxed}@-1"])) == 2


def test_several_structures_are_paired_by_id_and_a_new_reference_gives_new_shards():
    save("set/initial.xyz", [lifted(0, id="a"), lifted(0, id="b")])
    for height in (0.2, 0.3):
        save("set/relaxed.xyz", [lifted(height, id="b"), lifted(0.1, id="a")])
        lifts = [(s.reference - s.positions)[-1, 2] for s in ShardSet(shards_of(["set"]))]
        assert lifts == pytest.approx([0.1, height], abs=1e-5)
    save("set/relaxed.xyz", [lifted(id="b")])
    with pytest.raises(catflow.InputError, match="lacks a reference"):
        catflow.read("set")


def test_a_reference_is_never_overwritten(cli):
    save("set/a.xyz", SLAB)
    save("set/a_relaxed.xyz", lifted())
    with pytest.raises(catflow.InputError, match="this is an input"):
        cli("relax", "set", "-o", "set/a_relaxed.xyz")


def stretched():
    atoms = lifted()
    atoms.cell[0] *= 1.02
    return atoms


@pytest.mark.parametrize(
    ("relaxed", "cause"),
    [
        (lifted()[::-1], "another order"),
        (stretched(), "another cell"),
        (lifted(status="converged", steps=3, fmax=0.01), "`catflow relax` made it"),
    ],
)
def test_a_reference_that_does_not_fit_is_refused(relaxed, cause):
    save("set/a.xyz", SLAB)
    save("set/a_relaxed.xyz", relaxed)
    with pytest.raises(catflow.InputError, match=rf"a_relaxed\.xyz .* set/a\.xyz, but .*{cause}"):
        catflow.read("set")


@pytest.mark.parametrize(
    ("output", "cause"),
    [(pw_output(SLAB), "no atom has moved"), (pw_output(SLAB, lifted(), force=0.02), "0.51 eV/Å")],
    ids=["single point", "unfinished"],
)
def test_a_run_that_did_not_relax_is_no_reference(output, cause, caplog):
    save("set/pw.in", SLAB)
    write("set/pw.out", output)
    (system,) = read_systems(["set"])
    assert system.reference is None
    assert cause in caplog.text


@given(
    st.lists(st.tuples(st.text("ab/", max_size=5), st.sampled_from(["x", "x-1", "a-x", "x-1-2"])))
)
def test_ids_are_always_unique_and_keep_their_names(named):
    ids = unique_ids(named)
    assert len(set(ids)) == len(named)
    assert all(name in found for (_, name), found in zip(named, ids, strict=True))
