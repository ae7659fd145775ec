"""Structures from users' files and folders, and from the named data sets."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import ase.io
from ase import Atoms
from ase.io.formats import UnknownFileTypeError, filetype, open_with_compression

from catflow.core.errors import InputError, one_line
from catflow.core.paths import data_dir
from catflow.datasets.mini import MINI_FILE
from catflow.datasets.oc20 import read_lmdb
from catflow.structures.convert import ALL_FREE, from_many, to_atoms
from catflow.structures.system import System

# Where OC20's IS2RE archive keeps its validation splits.
OC20_SPLITS = {
    name: f"is2re/all/val_{name}/data.lmdb" for name in ("id", "ood_ads", "ood_cat", "ood_both")
}


def read(path: str | Path) -> list[Atoms]:
    """Every structure of a file, a folder or a named data set, ready for `relax`.

    Each has `info["id"]`, OC20's tags and a FixAtoms constraint. A reference geometry is in
    `arrays["pos_relaxed"]`. `path@0` or `path@2:5` selects structures.

    >>> len(read("mini"))
    6
    """
    return [to_atoms(system, original) for system, original in read_pairs([path])]


def read_systems(paths: Iterable[str | Path]) -> list[System]:
    """The same as `read`, for several paths and as Systems."""
    return [system for system, _ in read_pairs(paths)]


def read_pairs(paths: Iterable[str | Path]) -> list[tuple[System, Atoms]]:
    """Each System beside the Atoms that it was made from. Ids are unique."""
    atoms_list, sources = [], []
    for path in paths:
        for file, selection in _files(str(path)):
            found = _read_file(file, selection)
            atoms_list += found
            sources += ["mini" if file == MINI_FILE else str(file)] * len(found)
    return list(zip(_with_unique_ids(from_many(atoms_list, sources)), atoms_list, strict=True))


def _files(name: str) -> Iterator[tuple[Path, slice]]:
    selection = slice(None)
    if "@" in name and not Path(name).exists():
        name, _, index = name.rpartition("@")
        selection = _selection(name, index)
    path = _locate(name)
    files = [path]
    if path.is_dir():
        files = [file for file in sorted(path.iterdir()) if file.is_file()]
        files = [f for f in files if not f.name.startswith(".") and not f.name.endswith("-lock")]
        if not files:
            raise InputError(f"{path}: the folder has no files")
    return ((file, selection) for file in files)


def _selection(name: str, index: str) -> slice:
    try:
        bounds = [int(part) if part else None for part in index.split(":")]
        return slice(*bounds) if len(bounds) > 1 else slice(int(index), int(index) + 1 or None)
    except (ValueError, TypeError):
        raise InputError(f"{name}@{index}: no such file, and no index such as @0 or @2:5") from None


def named_path(name: str) -> Path:
    """Where the file of a named data set would be."""
    return MINI_FILE if name == "mini" else data_dir() / OC20_SPLITS[name]


def _locate(name: str) -> Path:
    path = Path(name).expanduser()
    if name == "mini" or name in OC20_SPLITS:  # a file of such a name is ./mini
        path = named_path(name)
        if not path.exists():
            raise InputError(
                f"data set {name}: unpack OC20's is2res_train_val_test_lmdbs.tar.gz and set "
                f"CATFLOW_DATA to the folder that holds {OC20_SPLITS[name]}"
            )
    if not path.exists():
        raise InputError(f"{name}: no such file, folder or data set")
    return path


def _read_file(path: Path, selection: slice) -> list[Atoms]:
    try:
        if path.suffix.lower() == ".lmdb":
            found = read_lmdb(path)
        else:
            found = list(ase.io.iread(path, ":", do_not_split_by_at_sign=True))
    except InputError:
        raise
    except UnknownFileTypeError as error:
        raise InputError(f"{path}: it is empty, or in no format that ASE knows") from error
    except Exception as error:  # ASE's many readers share no exception
        raise InputError(f"{path}: it cannot be read: {one_line(error)}") from error
    if len(found) == 1 and not found[0].constraints and _is_selective_poscar(path):
        found[0].info[ALL_FREE] = True
    stem = Path(path.name.removesuffix(".gz").removesuffix(".xz").removesuffix(".bz2")).stem
    for index, atoms in enumerate(found):
        atoms.info.setdefault("id", stem if len(found) == 1 else f"{stem}-{index}")
    if not found[selection]:
        raise InputError(f"{path}: it has {len(found)} structures, and none is selected")
    return found[selection]


def _is_selective_poscar(path: Path) -> bool:
    """ASE reads selective dynamics that frees every atom as if there were none."""
    if filetype(str(path)) != "vasp":
        return False
    with open_with_compression(str(path)) as file:
        return any(line.strip().lower().startswith("sel") for line in islice(file, 6, 8))


def _with_unique_ids(systems: list[System]) -> list[System]:
    """Tell equal ids apart by their folder (a/POSCAR, b/POSCAR), or else by their position."""
    for qualify in (
        lambda system, _: f"{Path(system.source).absolute().parent.name}-{system.id}",
        lambda system, index: f"{system.id}-{index}",
    ):
        counts = Counter(system.id for system in systems)
        renamed = [
            replace(system, id=qualify(system, index)) if counts[system.id] > 1 else system
            for index, system in enumerate(systems)
        ]
        if len({system.id for system in renamed}) == len(systems):
            return renamed
    return [replace(system, id=f"{system.id}-{index}") for index, system in enumerate(systems)]
