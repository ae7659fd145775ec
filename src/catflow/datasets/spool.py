"""Input that is read and checked whole before any work, and then kept on disk, not in memory."""

import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from ase import Atoms

from catflow.datasets.files import stream_pairs
from catflow.datasets.ids import unique_ids
from catflow.datasets.sources import sources
from catflow.structures.system import System


class Spool:
    """Systems with unique ids, each beside the Atoms that it was made from."""

    def __init__(self, paths: Iterable[str | Path], file: IO[bytes]) -> None:
        self._file, self.atoms = file, 0
        named, self._examples = [], dict[int, System]()
        found = list(sources(paths))
        for system, atoms in stream_pairs(found):
            pickle.dump((system, atoms), file)
            named.append((system.source, system.id))
            for number in set(system.numbers.tolist()):
                self._examples.setdefault(number, system)
            self.atoms += max(len(system), 1)
        self._ids = unique_ids(named)
        self.sources = {str(path) for source in found for path in source.files}

    @property
    def one_of_each_element(self) -> list[System]:
        """The first structure that has it."""
        return list(self._examples.values())

    def __len__(self) -> int:
        return len(self._ids)

    def __iter__(self) -> Iterator[tuple[System, Atoms]]:
        self._file.seek(0)
        for name in self._ids:
            system, atoms = pickle.load(self._file)  # only what this process wrote
            yield replace(system, id=name), atoms


@contextmanager
def spooled(paths: Iterable[str | Path]) -> Iterator[Spool]:
    """The structures of files, folders and named data sets."""
    with TemporaryFile() as file:
        yield Spool(paths, file)
