"""Examples that are prepared once and kept in memory, so that a GPU need not wait for them."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial

import numpy as np

from catflow.core import processes
from catflow.datasets.shards import Shard
from catflow.potentials.batch import Batch
from catflow.structures.system import System
from catflow.training.corpus import Corpus, Mapper
from catflow.training.objectives import Example

WORTH_PROCESSES = 20_000  # structures


def all_cores(structures: int) -> AbstractContextManager[Mapper]:
    """A `map` that runs in a process for each core, if the structures are worth starting them."""
    return processes.mapper(len(os.sched_getaffinity(0)) if structures >= WORTH_PROCESSES else 1)


class Prepared:
    """A corpus as examples, in about 35 bytes for each atom."""

    def __init__(
        self, corpus: Corpus, example: Callable[[System], Example], mapper: Mapper
    ) -> None:
        parts = corpus.map(partial(_columns, example), mapper)
        self._columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
        self._starts = [0, *np.cumsum(self._columns[0]).tolist()] if parts else [0]

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, index: int) -> Example:
        size, numbers, tags, free, positions, cell, inverse, pbc, reach, forces, energy = (
            self._columns
        )
        own = slice(self._starts[index], self._starts[index + 1])
        atoms = numbers[own], tags[own], free[own], positions[own]
        lattice = cell[index], inverse[index], pbc[index], reach[index]
        return Example(Batch(size[index], *atoms, *lattice), forces[own], energy[index])


def _columns(
    example: Callable[[System], Example], shard: Shard, rows: np.ndarray
) -> list[np.ndarray]:
    """The examples' fields: those of atoms end to end, and those of structures stacked."""
    structures, forces, energies = zip(*map(example, shard.select(rows.tolist())), strict=True)
    size, *fields = zip(*structures, strict=True)
    atoms, lattice = map(np.concatenate, fields[:4]), map(np.array, fields[4:])
    return [
        np.array(size),
        *atoms,
        *lattice,
        np.concatenate(forces, dtype="f4"),
        np.array(energies),
    ]
