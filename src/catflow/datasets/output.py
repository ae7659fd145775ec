"""Writing structures in the formats that keep tags, constraints and `info`."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, cast

import ase.io
from ase import Atoms
from ase.io.extxyz import key_val_dict_to_str, key_val_str_to_dict

from catflow.core.errors import InputError
from catflow.core.paths import replacing

FORMATS = {".extxyz": "extxyz", ".xyz": "extxyz", ".traj": "traj"}


def check_output(path: Path, inputs: Iterable[str]) -> None:
    """Refuse, before any work, a path that could not or should not be written."""
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"{path}: the output must end in {', '.join(FORMATS)}")
    if any(Path(source).resolve() == path.resolve() for source in set(inputs)):
        raise InputError(f"{path}: this is an input, and would be overwritten")
    nearest = next(folder for folder in path.absolute().parents if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"{path}: {nearest} is not a folder that can be written to")


def write_structures(path: Path, structures: Iterable[Atoms]) -> None:
    """Replace `path` by a whole new file, or not at all."""
    file_format = FORMATS[path.suffix.lower()]
    if file_format == "extxyz":
        structures = map(_with_literal_id, structures)
    with replacing(path) as scratch:
        ase.io.write(scratch, cast(Any, structures), format=file_format)  # one at a time


def _with_literal_id(atoms: Atoms) -> Atoms:
    """ASE would read the ids `001`, `1_0` and `T` back as 1, 10 and True, but not as JSON."""
    name = atoms.info["id"]
    if str(key_val_str_to_dict(key_val_dict_to_str({"id": name}))["id"]) == name:
        return atoms
    quoted = atoms.copy()
    quoted.calc, quoted.info["id"] = atoms.calc, f"_JSON {json.dumps(name)}"
    return quoted
