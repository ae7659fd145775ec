"""OC20's records and archives, cut short or corrupted."""

import lzma
import pickle
import struct
import tarfile
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from support import adslab

import catflow
from catflow.datasets.catalogue import OC20
from catflow.datasets.is2re import unpacked_in_turn
from catflow.datasets.s2ef import convert_s2ef
from catflow.datasets.unpickle import load_record
from datasets.archives import record, value, write_lmdb


@pytest.mark.parametrize("layout", [1, 2])
def test_a_record_cut_anywhere_is_refused(layout):
    blob = record(adslab(cell="1x1"), layout)
    for end in range(0, len(blob), 7):
        with pytest.raises(pickle.UnpicklingError):
            load_record(blob[:end])


@pytest.mark.filterwarnings("ignore")  # of the nonsense that a changed number can be
def test_a_record_with_changed_bytes_is_read_or_named():
    rng, messages = np.random.default_rng(0), []
    whole = np.frombuffer(record(adslab(cell="1x1"), 2, y=value(np.float64(-1.5))), np.uint8)
    assert catflow.read(write_lmdb(whole.tobytes()))[0].get_potential_energy() == -1.5
    for _ in range(100):
        blob = whole.copy()
        blob[rng.integers(len(blob), size=2)] = rng.integers(256, size=2)
        try:
            catflow.read(write_lmdb(blob.tobytes()))
        except catflow.InputError as error:
            messages.append(str(error))
    assert len(messages) > 50
    assert all(text.startswith("data.lmdb: ") and "\n" not in text for text in messages)


@pytest.mark.parametrize("opcode", [b"Nr", pickle.BYTEARRAY8, pickle.BINBYTES8])
def test_a_damaged_index_or_length_takes_no_memory(opcode):
    tracemalloc.start()
    try:
        with pytest.raises(pickle.UnpicklingError):
            load_record(opcode + struct.pack("<Q", 2**24))
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()


def test_no_member_of_an_archive_expands_past_the_limit(monkeypatch):
    monkeypatch.setattr("catflow.datasets.compression.ALWAYS_ALLOWED", 10_000)
    Path("s2ef").mkdir()
    for name in ("0.extxyz.xz", "0.txt.xz"):
        Path("s2ef", name).write_bytes(lzma.compress(bytes(10**6), preset=0))
    with pytest.raises(catflow.InputError, match=r"0\.txt\.xz .*over 200 times"):
        convert_s2ef(Path("s2ef"), Path("shards"), workers=1)
    Path("zeros").write_bytes(bytes(10**6))
    with tarfile.open("a.tar.gz", "w:gz") as tar:
        tar.add("zeros", OC20["id"].lmdb)
    with pytest.raises(catflow.InputError, match=r"a\.tar\.gz: .*over 200 times"):
        next(unpacked_in_turn(Path("a.tar.gz"), [OC20["id"]], Path("member")))
    assert not Path("member").exists()
