"""One file's structures, by the reader of its format. Every failure names the file."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TextIO

import ase.io
from ase import Atoms
from ase.io.formats import ioformats

from catflow.core.errors import InputError, one_line
from catflow.datasets import databases, text_files
from catflow.datasets.compression import expanded
from catflow.datasets.formats import ARCHIVES, evident_format, suffix_of, usual_format
from catflow.datasets.json_files import read_json
from catflow.datasets.oc20 import read_lmdb
from catflow.datasets.poscar import read_poscar

FROM_PATH: dict[str, Callable[[Path], Iterator[Atoms]]] = {
    "aselmdb": databases.read_aselmdb,
    "db": databases.read_sqlite,
    "lmdb": read_lmdb,
}
FROM_TEXT: dict[str, Callable[[TextIO], Iterator[Atoms]]] = {
    "cif": text_files.read_cif,
    "espresso-in": text_files.read_pw_input,
    "espresso-out": text_files.read_pw_output,
    "extxyz": text_files.read_xyz,
    "json": read_json,
    "vasp": read_poscar,
}


def read_file(path: Path) -> Iterator[Atoms]:
    """Each structure as the file gives it, with nothing inferred."""
    try:
        yield from _read(path, _format(path))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: it is not UTF-8 text; save it as UTF-8") from None
    except Exception as error:  # the libraries' many readers share no exception
        raise InputError(f"{path}: it cannot be read: {one_line(error)}") from error


def _format(path: Path) -> str:
    if suffix_of(path) in ARCHIVES:
        raise InputError("it is an archive; unpack it, and give the folder")
    if not path.stat().st_size:
        raise InputError("it is empty")
    if found := evident_format(path) or usual_format(path):
        return found
    raise InputError("it is in no format that ASE knows; a suffix such as .xyz or .vasp names one")


def _read(path: Path, file_format: str) -> Iterator[Atoms]:
    with expanded(path) as plain:
        if file_format in FROM_PATH:
            yield from FROM_PATH[file_format](plain)
        elif file_format in FROM_TEXT or _is_text(file_format):
            with plain.open(encoding="utf-8-sig") as file:
                # Readers look beside the file for a POTCAR, or for a POSCAR's constraints.
                file.buffer.raw.name = str(path)  # type: ignore[attr-defined]
                reader = FROM_TEXT.get(file_format)
                yield from reader(file) if reader else _by_ase(file, file_format)
        else:
            yield from _by_ase(plain, file_format)


def _is_text(file_format: str) -> bool:
    return ioformats[file_format].acceptsfd and not ioformats[file_format].isbinary


def _by_ase(file: Path | TextIO, file_format: str) -> Iterator[Atoms]:
    return ase.io.iread(file, ":", file_format, parallel=False, do_not_split_by_at_sign=True)
