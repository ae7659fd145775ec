"""ASE's databases: SQLite, JSON and LMDB. Reading never writes to one."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, TextIO

from ase import Atoms

from catflow.core.errors import InputError
from catflow.datasets.compression import inflate
from catflow.datasets.oc20 import lmdb_records, oc20_id


def read_sqlite(path: Path) -> Iterator[Atoms]:
    """The rows of a `.db` file."""
    from ase.db import connect

    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
        if not database.execute("SELECT 1 FROM sqlite_master WHERE name='systems'").fetchone():
            raise InputError("it is a database, but not ASE's")  # ASE would add its tables
    with connect(path, type="db", serial=True) as rows:
        yield from map(_atoms, rows.select())


def read_json_database(file: TextIO) -> Iterator[Atoms]:
    """The rows of a `.json` file that ASE wrote."""
    from ase.db import connect

    return map(_atoms, connect(file, type="json", serial=True).select())


def read_aselmdb(path: Path) -> Iterator[Atoms]:
    """The rows of an `.aselmdb` file, each of which is ASE's JSON, deflated."""
    from ase.db.row import AtomsRow
    from ase.io.jsonio import decode

    return lmdb_records(path, lambda blob, _: _atoms(AtomsRow(decode(inflate(blob).decode()))))


def _atoms(row: Any) -> Atoms:
    """With the row's keys and its plain data in `info`."""
    atoms = row.toatoms()
    values = {**row.data, **row.key_value_pairs}
    atoms.info = {key: v for key, v in values.items() if isinstance(v, str | int | float)}
    if name := oc20_id(atoms.info) or atoms.info.get("name"):
        atoms.info.setdefault("id", name)
    return atoms
