"""The SSSP efficiency table: a file, its checksum and its cutoffs for each element."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ase.data import chemical_symbols

from catflow.core import programs
from catflow.core.config import read_yaml
from catflow.core.errors import CatflowError, InputError
from catflow.core.paths import bundled
from catflow.structures.system import System


class Pseudopotential(NamedTuple):
    """One row of the table; cutoffs are in Ry."""

    file: str
    md5: str
    ecutwfc: float
    ecutrho: float
    valence: int


def describe_installed() -> str:
    """Their folder, and for how many elements it has a sound file."""
    folder, sound = programs.require("sssp"), 0
    for symbol in chemical_symbols:
        with suppress(CatflowError):
            verify(rows_for([symbol]).values(), folder)
            sound += 1
    if not sound:
        raise CatflowError(
            f"{folder} has no SSSP efficiency files: unset CATFLOW_PSEUDO_DIR, "
            "and run `catflow setup`"
        )
    return f"{folder} ({sound} elements)"


def pseudopotentials(system: System) -> dict[str, Pseudopotential]:
    """The row for each element of the system, by symbol."""
    try:
        return rows_for(chemical_symbols[number] for number in set(system.numbers.tolist()))
    except InputError as error:
        raise InputError(f"{system.label}: {error}") from None


def rows_for(symbols: Iterable[str]) -> dict[str, Pseudopotential]:
    """The rows of these elements, in alphabetical order."""
    symbols = sorted(set(symbols))
    if missing := [symbol for symbol in symbols if symbol not in _table()]:
        raise InputError(f"there is no pseudopotential for {', '.join(missing)}")
    return {symbol: _table()[symbol] for symbol in symbols}


def verify(rows: Iterable[Pseudopotential], folder: Path) -> None:
    """Make sure that the files in `folder` are those whose checksums go into result keys."""
    for row in set(rows):
        path = folder / row.file
        if not path.is_file():
            raise InputError(f"{path}: this pseudopotential is missing")
        if hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest() != row.md5:
            raise InputError(f"{path}: its checksum is not that of the SSSP efficiency file")


@cache
def _table() -> dict[str, Pseudopotential]:
    rows = read_yaml(bundled("qe_templates") / "pseudopotentials" / "sssp_efficiency.yaml")
    return {symbol: Pseudopotential(**row) for symbol, row in rows.items()}
