"""POSCAR and CONTCAR, read by ASE as VASP would read them."""

import io
import re
from collections.abc import Iterator
from itertools import islice, takewhile
from pathlib import Path
from typing import TextIO

from ase import Atoms
from ase.data import atomic_numbers

from catflow.core.errors import InputError
from catflow.structures.checks import require_size
from catflow.structures.convert import ALL_FREE

LOGICAL = re.compile(r"\.?([TF])", re.IGNORECASE)  # Fortran's. To ASE, all but `F` is true.


def read_poscar(file: TextIO) -> Iterator[Atoms]:
    """The one structure, without any velocities."""
    from ase.io.vasp import read_vasp

    header = _lines(file, 6)
    has_elements = not _counts(header[5])
    header += _lines(file, 1 + has_elements)
    counts = _counts(header[-2])
    require_size(sum(counts))
    if not has_elements:
        header[0] = _element_line(header[0], len(counts), Path(file.name).parent)
    is_selective = header[-1].lstrip().lower().startswith("s")
    header += _lines(file, is_selective)
    positions = _lines(file, sum(counts))
    text = io.StringIO(
        "".join([*header, *(map(_flagged, positions) if is_selective else positions)])
    )
    text.name = file.name
    atoms = read_vasp(text)
    if is_selective and not atoms.constraints:
        atoms.info[ALL_FREE] = True
    yield atoms


def _lines(file: TextIO, count: int) -> list[str]:
    lines = list(islice(file, count))
    if len(lines) < count:
        raise ValueError("it ends before its last atom")
    return lines


def _counts(line: str) -> list[int]:
    return [int(word) for word in takewhile(str.isdecimal, line.split())]


def _element_line(title: str, count: int, folder: Path) -> str:
    """For VASP 4, which names none. ASE would take `CO on Pt` for the elements C, O and Pt."""
    if (folder / "POTCAR").exists() or (folder / "OUTCAR").exists():
        return "\n"  # so ASE looks there
    words = title.split()
    if len(words) != count or not all(word in atomic_numbers for word in words):
        raise InputError("it names no elements; add a line of them above the numbers of atoms")
    return title


def _flagged(line: str) -> str:
    words = line.split()
    flags = [found[1].upper() for word in words[3:6] if (found := LOGICAL.match(word))]
    if len(flags) < 3:
        raise InputError(f"selective dynamics needs three of T or F in the line {line.strip()!r}")
    return " ".join([*words[:3], *flags]) + "\n"
