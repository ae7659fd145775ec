"""Structures from users' files and folders, and from the named data sets."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, groupby, islice
from pathlib import Path

from ase import Atoms

from catflow.core.chunks import chunks
from catflow.core.errors import InputError
from catflow.datasets.formats import stem_of
from catflow.datasets.ids import unique_ids
from catflow.datasets.pairing import with_references
from catflow.datasets.readers import read_file
from catflow.datasets.shard_reader import ShardSet, shard_files
from catflow.datasets.sources import Source, sources
from catflow.structures.convert import from_many, to_atoms
from catflow.structures.system import System

CHUNK = 500  # structures that are held as Atoms at a time


def read(path: str | Path) -> list[Atoms]:
    """Every structure of a file, a folder, a pattern or a named data set, ready for `relax`.

    Each has `info["id"]`, OC20's tags and a FixAtoms constraint. A reference geometry is in
    `arrays["pos_relaxed"]`. `path@0` or `path@2:5` selects structures.

    >>> len(read("mini"))
    6
    """
    return [to_atoms(system, _as_atoms(system, original)) for system, original in _read([path])]


def read_systems(paths: Iterable[str | Path]) -> list[System]:
    """The same as `read`, for several paths and as Systems."""
    return [system for system, _ in _read(paths)]


def stream_pairs(files: Iterable[Source]) -> Iterator[tuple[System, Atoms]]:
    """Each System beside the Atoms that it was made from. Ids may repeat: see `unique_ids`."""
    return ((system, _as_atoms(system, original)) for system, original in _stream(files))


def stream_atoms(source: Source) -> Iterator[Atoms]:
    """The selected structures, each with an id, without holding the whole file."""
    if source.is_shards:
        return (_as_atoms(*pair) for pair in _from_shards(source))
    if source.selection == slice(None):
        return _numbered(source)
    return _selected(source)


def stream_systems(files: Iterable[Source]) -> Iterator[tuple[int, System, Atoms]]:
    """Each structure beside its file's number. Chunks span files, so that less is logged."""
    found = ((n, file.label, atoms) for n, file in enumerate(files) for atoms in stream_atoms(file))
    for chunk in chunks(found, CHUNK):
        numbers, labels, atoms_list = zip(*chunk, strict=True)
        yield from zip(numbers, from_many(atoms_list, labels), atoms_list, strict=True)


def _read(paths: Iterable[str | Path]) -> list[tuple[System, Atoms | float]]:
    pairs = list(_stream(sources(paths)))
    ids = unique_ids([(system.source, system.id) for system, _ in pairs])
    return [(replace(s, id=name), original) for name, (s, original) in zip(ids, pairs, strict=True)]


def _stream(files: Iterable[Source]) -> Iterator[tuple[System, Atoms | float]]:
    """Systems beside their Atoms or, if they come from shards, only their `y_relaxed`."""
    for is_shards, group in groupby(files, key=lambda source: source.is_shards):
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


def _indices(source: Source, count: int) -> range:
    if indices := range(count)[source.selection]:
        return indices
    raise InputError(f"{source.path}: it has {count} structures, and none is selected")


def _selected(source: Source) -> Iterator[Atoms]:
    start, stop, step = source.selection.start, source.selection.stop, source.selection.step
    if stop is None or min(start or 0, stop, step or 1) < 0 or stop <= (start or 0):
        stop = None  # only the whole file's length tells what is meant
    indices = _indices(source, sum(1 for _ in islice(read_file(source.path), stop)))
    first, last = sorted((indices[0], indices[-1]))
    found = islice(_numbered(source), first, last + 1, abs(indices.step))
    return found if indices.step > 0 else reversed(list(found))


def _numbered(source: Source) -> Iterator[Atoms]:
    structures = read_file(source.path)
    if source.reference:
        structures = with_references(structures, source.path, source.reference)
    head, stem = list(islice(structures, 2)), stem_of(source.path)
    if not head:
        raise InputError(f"{source.path}: it has no structures")
    for index, atoms in enumerate(chain(head, structures)):
        atoms.info.setdefault("id", stem if len(head) == 1 else f"{stem}-{index}")
        yield atoms
