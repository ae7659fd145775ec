"""Structures from users' files and folders, and from the named data sets."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, groupby, islice
from pathlib import Path
from typing import NamedTuple

import ase.io
from ase import Atoms
from ase.io.formats import UnknownFileTypeError, filetype, open_with_compression

from catflow.core.chunks import chunks
from catflow.core.errors import InputError, one_line
from catflow.datasets import catalogue
from catflow.datasets.mini import MINI_FILE
from catflow.datasets.oc20 import read_lmdb
from catflow.datasets.shard_reader import SUFFIX, ShardSet, shard_files
from catflow.structures.convert import ALL_FREE, from_many, to_atoms
from catflow.structures.system import System

CHUNK = 500  # structures that are held as Atoms at a time


class Source(NamedTuple):
    """A file or a folder of shards, and which of its structures are wanted."""

    path: Path
    selection: slice

    @property
    def is_shards(self) -> bool:
        """Whether it is a shard or a folder of them."""
        return self.path.suffix == SUFFIX or self.path.is_dir()

    @property
    def label(self) -> str:
        """How messages name it."""
        return "mini" if self.path == MINI_FILE else str(self.path)


def read(path: str | Path) -> list[Atoms]:
    """Every structure of a file, a folder or a named data set, ready for `relax`.

    Each has `info["id"]`, OC20's tags and a FixAtoms constraint. A reference geometry is in
    `arrays["pos_relaxed"]`. `path@0` or `path@2:5` selects structures.

    >>> len(read("mini"))
    6
    """
    return [to_atoms(system, _as_atoms(system, original)) for system, original in _read([path])]


def read_systems(paths: Iterable[str | Path]) -> list[System]:
    """The same as `read`, for several paths and as Systems."""
    return [system for system, _ in _read(paths)]


def stream_pairs(paths: Iterable[str | Path]) -> Iterator[tuple[System, Atoms]]:
    """Each System beside the Atoms that it was made from. Ids may repeat: see `unique_ids`."""
    return ((system, _as_atoms(system, original)) for system, original in _stream(paths))


def sources(names: Iterable[str | Path]) -> Iterator[Source]:
    """The files that names, paths and selections stand for."""
    for name in map(str, names):
        selection = slice(None)
        if "@" in name and not Path(name).exists():
            name, _, index = name.rpartition("@")
            selection = _selection(name, index)
        yield from (Source(path, selection) for path in _files(_locate(name)))


def stream_atoms(source: Source) -> Iterator[Atoms]:
    """The selected structures, each with an id, without holding the whole file."""
    if source.is_shards:
        return (_as_atoms(*pair) for pair in _from_shards(source))
    if source.selection == slice(None):
        return _numbered(source.path)
    return _selected(source)


def stream_systems(files: Iterable[Source]) -> Iterator[tuple[int, System, Atoms]]:
    """Each structure beside its file's number. Chunks span files, so that less is logged."""
    found = ((n, file.label, atoms) for n, file in enumerate(files) for atoms in stream_atoms(file))
    for chunk in chunks(found, CHUNK):
        numbers, labels, atoms_list = zip(*chunk, strict=True)
        yield from zip(numbers, from_many(atoms_list, labels), atoms_list, strict=True)


def _read(paths: Iterable[str | Path]) -> list[tuple[System, Atoms | float]]:
    pairs = list(_stream(paths))
    ids = unique_ids([(system.source, system.id) for system, _ in pairs])
    return [(replace(s, id=name), original) for name, (s, original) in zip(ids, pairs, strict=True)]


def _stream(paths: Iterable[str | Path]) -> Iterator[tuple[System, Atoms | float]]:
    """Systems beside their Atoms or, if they come from shards, only their `y_relaxed`."""
    for is_shards, group in groupby(sources(paths), key=lambda source: source.is_shards):
        if is_shards:
            yield from chain.from_iterable(map(_from_shards, group))
        else:
            yield from ((system, atoms) for _, system, atoms in stream_systems(group))


def _from_shards(source: Source) -> Iterator[tuple[System, float]]:
    shards = ShardSet(shard_files(source.path))
    if source.selection == slice(None):
        for shard in shards.shards:
            yield from zip(shard, shard.relaxed_energies.tolist(), strict=True)
    else:
        for shard, row in map(shards.find, _indices(source, len(shards))):
            yield shard[row], float(shard.relaxed_energies[row])


def _as_atoms(system: System, original: Atoms | float) -> Atoms:
    if isinstance(original, Atoms):
        return original
    atoms = to_atoms(system)
    if not math.isnan(original):
        atoms.info["y_relaxed"] = original
    return atoms


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [file for file in sorted(path.iterdir()) if file.is_file()]
    files = [f for f in files if not f.name.startswith(".") and not f.name.endswith("-lock")]
    if not files:
        raise InputError(f"{path}: the folder has no files")
    return [path] if all(file.suffix == SUFFIX for file in files) else files


def _selection(name: str, index: str) -> slice:
    try:
        bounds = [int(part) if part else None for part in index.split(":")]
        if bounds[2:] == [0]:
            raise ValueError
        return slice(*bounds) if len(bounds) > 1 else slice(int(index), int(index) + 1 or None)
    except (ValueError, TypeError):
        raise InputError(f"{name}@{index}: no such file, and no index such as @0 or @2:5") from None


def _locate(name: str) -> Path:
    if name in catalogue.NAMES:  # a file of such a name is ./mini
        return catalogue.require(name)
    path = Path(name).expanduser()
    if not path.exists():
        raise InputError(f"{name}: no such file, folder or data set")
    return path


def _indices(source: Source, count: int) -> range:
    if indices := range(count)[source.selection]:
        return indices
    raise InputError(f"{source.path}: it has {count} structures, and none is selected")


def _selected(source: Source) -> Iterator[Atoms]:
    start, stop, step = source.selection.start, source.selection.stop, source.selection.step
    if stop is None or min(start or 0, stop, step or 1) < 0 or stop <= (start or 0):
        stop = None  # only the whole file's length tells what is meant
    indices = _indices(source, sum(1 for _ in islice(_parsed(source.path), stop)))
    first, last = sorted((indices[0], indices[-1]))
    found = islice(_numbered(source.path), first, last + 1, abs(indices.step))
    return found if indices.step > 0 else reversed(list(found))


def _numbered(path: Path) -> Iterator[Atoms]:
    structures = _parsed(path)
    head = list(islice(structures, 2))
    if not head:
        raise InputError(f"{path}: it has no structures")
    if len(head) == 1 and not head[0].constraints and _is_selective_poscar(path):
        head[0].info[ALL_FREE] = True
    stem = Path(path.name.removesuffix(".gz").removesuffix(".xz").removesuffix(".bz2")).stem
    for index, atoms in enumerate(chain(head, structures)):
        atoms.info.setdefault("id", stem if len(head) == 1 else f"{stem}-{index}")
        yield atoms


def _parsed(path: Path) -> Iterator[Atoms]:
    try:
        if path.suffix.lower() == ".lmdb":
            yield from read_lmdb(path)
        else:
            yield from ase.io.iread(path, ":", do_not_split_by_at_sign=True)
    except InputError:
        raise
    except UnknownFileTypeError as error:
        raise InputError(f"{path}: it is empty, or in no format that ASE knows") from error
    except Exception as error:  # ASE's many readers share no exception
        raise InputError(f"{path}: it cannot be read: {one_line(error)}") from error


def _is_selective_poscar(path: Path) -> bool:
    """ASE reads selective dynamics that frees every atom as if there were none."""
    if filetype(str(path)) != "vasp":
        return False
    with open_with_compression(str(path)) as file:
        return any(line.strip().lower().startswith("sel") for line in islice(file, 6, 8))


def unique_ids(named: list[tuple[str, str]]) -> list[str]:
    """Tell equal ids of (source, id) apart by folder (a/POSCAR, b/POSCAR), or else by position."""
    counts = Counter(name for _, name in named)
    for qualify in (
        lambda source, name, _: f"{Path(source).absolute().parent.name}-{name}",
        lambda _, name, index: f"{name}-{index}",
    ):
        ids = [
            qualify(source, name, index) if counts[name] > 1 else name
            for index, (source, name) in enumerate(named)
        ]
        if len(set(ids)) == len(ids):
            return ids
    return [f"{name}-{index}" for index, (_, name) in enumerate(named)]
