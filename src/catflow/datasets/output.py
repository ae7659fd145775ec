"""Writing structures in the formats that keep tags, constraints and `info`."""

import json
import logging
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import ase.io
from ase import Atoms
from ase.io.extxyz import key_val_str_to_dict

from catflow.core.errors import InputError
from catflow.core.paths import replacing

log = logging.getLogger(__name__)

FORMATS = {".extxyz": "extxyz", ".xyz": "extxyz", ".traj": "traj"}


def check_not_input(path: Path, inputs: Collection[str]) -> None:
    """Refuse to write over one of the `inputs`."""
    if path.resolve() in {Path(source).resolve() for source in set(inputs)}:
        raise InputError(f"{path}: this is an input, and would be overwritten")


def check_output(path: Path, inputs: Collection[str]) -> None:
    """Refuse, before any work, a path that could not or should not be written."""
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"{path}: the output must end in {', '.join(FORMATS)}")
    for written in (path, _partial(path)):
        check_not_input(written, inputs)
    nearest = next(folder for folder in path.absolute().parents if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"{path}: {nearest} is not a folder that can be written to")


def write_structures(path: Path, structures: Iterable[Atoms]) -> None:
    """Replace `path` by a whole new file, or not at all.

    If the structures stop coming, those written so far are kept in `NAME.partial.SUFFIX`.
    """
    file_format = FORMATS[path.suffix.lower()]
    if file_format == "extxyz":
        structures = map(_with_literal_id, structures)
    written = 0

    def counted() -> Any:  # ASE's writers take one at a time
        nonlocal written
        for atoms in structures:
            yield atoms
            written += 1

    with replacing(path) as scratch:
        try:
            ase.io.write(scratch, counted(), format=file_format)
        except BaseException:
            if written:
                kept = scratch.replace(_partial(path))
                log.warning("%s has the first %d structures", kept, written)
            raise


def _partial(path: Path) -> Path:
    return path.with_suffix(f".partial{path.suffix}")


def _with_literal_id(atoms: Atoms) -> Atoms:
    """ASE would read the ids `001`, `1_0` and `T` back as 1, 10 and True, but not as JSON."""
    name = atoms.info["id"]
    if re.fullmatch(r"[\w.+-]+", name) and str(key_val_str_to_dict(f"id={name}")["id"]) == name:
        return atoms
    quoted = atoms.copy()
    text = json.dumps(name, ensure_ascii=False).replace("\\", "\\\\")  # ASE's reader drops one
    quoted.calc, quoted.info["id"] = atoms.calc, f"_JSON {text}"
    return quoted
