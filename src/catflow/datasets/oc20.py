"""OC20's IS2RE and S2EF LMDB files."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import lmdb
import numpy as np
from ase import Atoms
from ase.calculators.singlepoint import SinglePointCalculator
from ase.constraints import FixAtoms

from catflow.core.chunks import chunks
from catflow.core.errors import InputError, one_line
from catflow.datasets.unpickle import load_record
from catflow.structures.convert import REFERENCE
from catflow.structures.system import OC20_SETTINGS

CHUNK = 200  # records. Mapped pages count as memory, so the file is opened anew for each chunk.


def read_lmdb(path: Path) -> Iterator[Atoms]:
    """All of OC20's records."""
    return lmdb_records(path, lambda blob, index: _atoms(load_record(blob), index))


def oc20_id(values: Mapping[str, Any]) -> str:
    """`SID`, `SID-FRAME`, or nothing."""
    return "-".join(str(values[name]) for name in ("sid", "fid") if name in values)


def lmdb_records(path: Path, decode: Callable[[bytes, int], Atoms]) -> Iterator[Atoms]:
    """What `decode` makes of each record and its index, in the order of the indices."""
    indices = sorted(filter(bytes.isdigit, _keys(path)), key=int)
    for chunk in chunks(indices, CHUNK):
        with _transaction(path) as transaction:
            structures = [_record(decode, bytes(transaction.get(k, b"")), int(k)) for k in chunk]
        yield from structures


def _keys(path: Path) -> list[bytes]:
    keys: list[bytes] = []
    while True:
        with _transaction(path) as transaction:
            cursor = transaction.cursor()
            if not (cursor.set_range(keys[-1] + b"\0") if keys else cursor.first()):
                return keys
            keys += map(bytes, islice(cursor.iternext(values=False), CHUNK))


@contextmanager
def _transaction(path: Path) -> Iterator[lmdb.Transaction]:
    with lmdb.open(str(path), subdir=False, readonly=True, lock=False) as database:
        # Reading past the end of a mapped file kills the process, so look first.
        if path.stat().st_size < (database.info()["last_pgno"] + 1) * database.stat()["psize"]:
            raise InputError("the file is cut short")
        with database.begin() as transaction:
            yield transaction


def _record(decode: Callable[[bytes, int], Atoms], blob: bytes, index: int) -> Atoms:
    try:
        return decode(blob, index)
    except Exception as error:  # a damaged record can raise nearly anything
        cause = f"it has no {error}" if isinstance(error, KeyError) else one_line(error)
        raise InputError(f"record {index}: {cause}") from error


def _atoms(record: dict[str, Any], index: int) -> Atoms:
    values = {name: np.asarray(value) for name, value in record.items() if value is not None}
    atoms = Atoms(
        numbers=values["atomic_numbers"].astype(int),
        positions=values["pos"],
        cell=values["cell"].reshape(3, 3),
        pbc=True,
        tags=values.get("tags"),
        constraint=FixAtoms(mask=values["fixed"].astype(bool)),
    )
    names = ("sid", "fid", "y", "y_init", "y_relaxed")
    atoms.info = {name: values[name].item() for name in names if name in values}
    atoms.info["id"] = oc20_id(atoms.info) or str(index)
    if REFERENCE in values:
        atoms.new_array(REFERENCE, values[REFERENCE].astype(float))
    labels = {"forces": values["force"].astype(float)} if "force" in values else {}
    if (energy := atoms.info.get("y", atoms.info.get("y_init"))) is not None:
        labels["energy"] = energy
        atoms.info |= {"energy_kind": "adsorption", "settings": OC20_SETTINGS}
    if labels:
        atoms.calc = SinglePointCalculator(atoms, **labels)
    return atoms
