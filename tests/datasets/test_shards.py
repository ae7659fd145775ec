import os
import subprocess
import sys
import tempfile
import tracemalloc
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import ase.io
import numpy as np
import pytest
from ase.calculators.singlepoint import SinglePointCalculator
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file
from support import adslab, shared

import catflow
from catflow.datasets import shard_writer, shards
from catflow.datasets.files import read_systems
from catflow.datasets.shards import Shard, ShardSet, shards_of, write_shards
from catflow.structures.convert import from_atoms
from catflow.structures.system import Energy, System


@st.composite
def systems(draw):
    rng, size = np.random.default_rng(draw(st.integers(0, 999))), draw(st.integers(1, 9))
    energies = st.builds(
        Energy, st.floats(-1e6, 1e6), st.sampled_from(["total", "adsorption"]), st.text(max_size=2)
    )

    def vectors():
        return rng.normal(size=(3, size)).astype(np.float32).astype(float).T

    return System(
        id=draw(st.text(max_size=5)),
        numbers=rng.integers(1, 119, size),
        positions=vectors(),
        cell=8 * np.eye(3) + rng.random((3, 3)),
        pbc=rng.random(3) < 0.5,
        tags=rng.integers(0, 3, size),
        fixed=rng.random(size) < 0.5,
        reference=vectors() if draw(st.booleans()) else None,
        energy=draw(st.none() | energies),
        forces=vectors() if draw(st.booleans()) else None,
    )


def content(system):
    return {name: np.asarray(value).tolist() for name, value in vars(system).items()} | {
        "source": 0
    }


@given(st.lists(systems(), min_size=1, max_size=8))
def test_shards_give_back_what_was_written(written):
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.multiple(shard_writer, MAX_STRUCTURES=3, MAX_ATOMS=15),
    ):
        found = ShardSet(write_shards(iter(written), folder))
        expected = list(map(content, written))
        assert list(map(content, found)) == expected
        assert [content(found[i]) for i in range(-len(found), 0)] == expected
        assert found.ids == [system.id for system in written]
        assert found.adslabs.tolist() == [system.adslab_hash for system in written]
        for shard in found.shards:
            own = list(shard)
            assert len(shard) <= 3
            assert len(shard.numbers) <= 15
            assert shard.numbers.tolist() == [number for s in own for number in s.numbers]
            assert shard.sizes.tolist() == list(map(len, own))
            assert shard.has_reference.tolist() == [s.reference is not None for s in own]
            assert shard.has_forces.tolist() == [
                bool(s.energy) and s.forces is not None for s in own
            ]
            assert np.isnan(shard.energies).tolist() == [not s.energy for s in own]


def test_read_takes_shards_and_selects_across_a_folder(monkeypatch):
    monkeypatch.setattr(shard_writer, "MAX_STRUCTURES", 4)
    mini = read_systems(["mini"])
    paths, ids = write_shards(mini, "set"), [system.id for system in mini]
    assert [atoms.info["id"] for atoms in catflow.read("set")] == ids
    assert [system.id for system in read_systems([paths[1], "set@3:5"])][2] == ids[3]
    assert shards_of(["set"]) == paths
    assert [system.id for system in ShardSet(shards_of(["set@3:5"]))] == ids[3:5]
    with pytest.raises(catflow.InputError, match="holds shards already"):
        write_shards(mini, "set")


@pytest.mark.parametrize("index", ["1:3", ":2", "3:", "-2:", "1:-1:2", "::-2", "3:0:-1", "2:99"])
def test_a_streamed_selection_is_pythons(index):
    ase.io.write("a.extxyz", [adslab()] * 5)
    selection = slice(*(int(part) if part else None for part in index.split(":")))
    found = ShardSet(shards_of([f"a.extxyz@{index}"]))
    assert [system.id for system in found] == [f"a-{i}" for i in range(5)[selection]]


def test_small_files_share_a_shard_until_one_changes():
    names = [f"{letter}.extxyz" for letter in "abc"]
    for name in names:
        ase.io.write(name, adslab())
    (first,) = shards_of(names)
    written = first.stat().st_mtime_ns
    assert [system.id for system in Shard(first)] == ["a", "b", "c"]
    assert (shards_of(names), first.stat().st_mtime_ns) == ([first], written)
    ase.io.write("b.extxyz", [adslab()] * 2)
    assert len(ShardSet(shards_of(names))) == 4


@pytest.mark.parametrize(("force", "expected"), [(0.01, [True, False]), (0.2, [False, False])])
def test_only_a_converged_relaxation_gives_a_reference(force, expected):
    frames = [adslab(offset=(x, 0, 2)) for x in (0, 0.2)]
    for atoms, energy, size in zip(frames, (0, -1), (1, force), strict=True):
        atoms.calc = SinglePointCalculator(atoms, energy=energy, forces=np.full((14, 3), size))
    ase.io.write("relax.traj", frames)
    shard = Shard(*shards_of(["relax.traj", "relax.traj"]))
    assert shard.has_reference.tolist() == expected * 2
    if expected[0]:
        assert shard[0].reference == pytest.approx(frames[1].positions, abs=1e-5)


def test_a_malformed_structure_is_named_and_nothing_is_kept():
    broken = adslab()
    broken.positions[3, 0] = np.nan
    ase.io.write("a.traj", [adslab(), broken])
    with pytest.raises(catflow.InputError, match=r"a\.traj: structure a-1: .* atom 3"):
        shards_of(["a.traj"])
    assert not [path for path in Path("cache/converted").iterdir() if path.is_dir()]
    with pytest.raises(catflow.InputError, match="energy is not finite"):
        write_shards([replace(from_atoms(adslab()), energy=Energy(np.nan, "total", ""))], "set")


def test_other_safetensors_files_are_refused():
    save_file({"w": np.ones(2)}, "weights.safetensors")
    save_file({"w": np.ones(2)}, "newer.safetensors", {"catflow_shard": "99"})
    (cut,) = write_shards(read_systems(["mini"]), "set")
    os.truncate(cut, cut.stat().st_size - 10)
    causes = {"weights.safetensors": "no shard", "newer.safetensors": "99", cut: "cannot be read"}
    for path, cause in causes.items():
        with pytest.raises(catflow.InputError, match=cause):
            catflow.read(path)


def test_two_processes_convert_at_once():
    ase.io.write("a.extxyz", [adslab()] * 200)
    code = "from catflow.datasets.shards import *; print(len(ShardSet(shards_of(['a.extxyz']))))"
    both = [subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) for _ in "ab"]
    assert [process.communicate()[0] for process in both] == [b"200\n"] * 2
    assert len(list(Path("cache").rglob("*.safetensors"))) == 1


def test_memory_stays_flat_as_a_file_grows(monkeypatch):
    monkeypatch.setattr(shard_writer, "MAX_STRUCTURES", 20)
    monkeypatch.setattr(shards, "LONGEST_RELAXATION", 20)
    monkeypatch.setattr("catflow.datasets.files.CHUNK", 20)
    peaks = []
    for count in (1, 60, 600):
        ase.io.write(f"{count}.extxyz", [adslab()] * count)
        tracemalloc.start()
        shards_of([f"{count}.extxyz"])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 2 * peaks[1]


def test_real_is2re_systems_lose_nothing():
    path = shared("oc20/is2re_val_20.lmdb")
    (shard,) = shards_of([path])
    assert list(map(content, Shard(shard))) == list(map(content, read_systems([path])))
    assert [a.info["y_relaxed"] for a in catflow.read(shard)] == [
        atoms.info["y_relaxed"] for atoms in catflow.read(path)
    ]
