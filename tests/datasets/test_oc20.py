import io
import lzma
import os
import subprocess
import sys
from pathlib import Path

import ase.io
import numpy as np
import pytest
from support import adslab, fixed_indices, shared

import catflow
from catflow.datasets.files import read_systems
from catflow.datasets.frames import read_frames
from catflow.datasets.trajectories import as_starting_points
from catflow.structures.convert import as_given
from catflow.structures.geometry import displacement
from datasets.archives import named, record, s2ef_members, value, write_lmdb


@pytest.mark.parametrize("layout", [1, 2])
def test_both_pickle_layouts_are_read(layout):
    atoms = adslab()
    (found,) = catflow.read(write_lmdb(record(atoms, layout)))
    assert found.info["id"] == "77"
    assert found.positions == pytest.approx(atoms.positions, abs=1e-5)
    assert found.get_tags().tolist() == atoms.get_tags().tolist()
    assert fixed_indices(found) == fixed_indices(atoms)


@pytest.mark.parametrize("nested", [False, True])
def test_a_record_that_names_os_system_is_refused_and_nothing_runs(nested):
    blob = named("os", "system") + value(("touch ran",)) + b"R."
    if nested:
        blob = named("torch.storage", "_load_from_bytes") + value((blob,)) + b"R."
    with pytest.raises(catflow.InputError, match=r"data\.lmdb: record 1: it names os\.system"):
        catflow.read(write_lmdb(record(adslab(), 1), blob))
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "blob", [record(adslab(), 1, offset=10**6), record(adslab(), 1)[:300]], ids=["outside", "cut"]
)
def test_a_damaged_record_is_named(blob):
    with pytest.raises(catflow.InputError, match=r"data\.lmdb: record 0: "):
        catflow.read(write_lmdb(blob))


def test_a_file_cut_short_is_an_error_and_no_crash():
    os.truncate(write_lmdb(*[record(adslab(), 1)] * 50), 20_000)
    with pytest.raises(catflow.InputError, match="cut short"):
        catflow.read("data.lmdb")


def test_records_come_in_the_order_of_their_indices(monkeypatch):
    monkeypatch.setattr("catflow.datasets.oc20.CHUNK", 4)
    path = write_lmdb(*[record(adslab(), 1, sid=value(index)) for index in range(23)])
    assert [atoms.info["sid"] for atoms in catflow.read(path)] == list(range(23))


def test_s2ef_frames_are_read_as_ase_reads_them():
    structures = [adslab(), adslab("OH", "Pt", "r3"), adslab("H", "Al")]
    structures[1].set_momenta(structures[1].positions)
    structures[2].set_constraint()
    text = lzma.decompress(s2ef_members("s", 0, structures)["s/s/0.extxyz.xz"]).decode()
    for found, atoms in zip(
        read_frames(text), ase.io.iread(io.StringIO(text), ":", format="extxyz"), strict=True
    ):
        expected = as_given(atoms, "", "")
        assert found.energy.value == expected.energy.value
        for name in ("numbers", "positions", "cell", "pbc", "tags", "fixed", "forces"):
            assert np.array_equal(getattr(found, name), getattr(expected, name))
    with pytest.raises(ValueError, match="does not have 13 lines"):
        list(read_frames(text[:-200]))


def test_the_twenty_real_systems():
    path = shared("oc20/is2re_val_20.lmdb")
    systems = read_systems([path])
    assert len(catflow.read(path)) == len({system.id for system in systems}) == 20
    assert (min(map(len, systems)), max(map(len, systems))) == (23, 219)
    assert "1323130" in {system.id for system in systems}
    for system in systems:
        assert system.energy.kind == "adsorption"
        assert system.fixed.tolist() == (system.tags == 0).tolist()
        assert np.abs(displacement(system, system.reference)[system.fixed]).max() < 1e-3


def test_real_s2ef_and_pyg2_files_read_without_torch_or_jax():
    paths = [str(shared(f"oc20/{name}.lmdb")) for name in ("s2ef_val_20", "pyg2_layout")]
    code = (
        "import catflow, sys; print([len(catflow.read(p)) for p in sys.argv[1:]],"
        "{'torch', 'jax'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code, *paths], text=True)
        == "[20, 1] set()\n"
    )


def test_a_real_trajectory_is_one_start_with_its_end_as_reference():
    frames = read_systems([shared("oc20/trajectories/random1000156.traj")])
    (start,) = as_starting_points(frames)
    assert np.array_equal(start.positions, frames[0].positions)
    assert np.array_equal(start.reference, frames[-1].positions)
    assert start.numbers[start.tags == 2].tolist() == [1]
    assert start.fixed.tolist() == (start.tags == 0).tolist()
