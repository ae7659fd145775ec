"""The structures that a network learns from. They stay on disk, and are read when drawn."""

from collections.abc import Callable, Iterator, Sequence, Set
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from ase.data import chemical_symbols

from catflow.core.hashing import digest
from catflow.datasets.shards import Shard, shards_of
from catflow.potentials.checkpoint import Objective
from catflow.structures.system import EnergyKind, System

ELEMENTS = len(chemical_symbols)

T = TypeVar("T")
Mapper = Callable[..., Iterator]  # like `map`


class Corpus:
    """Chosen rows of some shards. It takes at most two bytes of memory for each."""

    def __init__(self, parts: Sequence[tuple[Path, np.ndarray | range]]) -> None:
        self._parts = [(path, rows) for path, rows in parts if len(rows)]
        self._starts = np.cumsum([0, *(len(rows) for _, rows in self._parts)])

    @classmethod
    def of(cls, names: Sequence[str], objective: Objective) -> "Corpus":
        """The structures of these data sets that have the objective's labels."""
        everything = cls([(path, range(len(Shard(path)))) for path in shards_of(names)])
        return everything.where(lambda s: s.has_reference if objective == "easy" else s.has_forces)

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, index: int) -> System:
        part = np.searchsorted(self._starts, index, side="right") - 1
        path, rows = self._parts[part]
        return Shard(path)[int(rows[index - self._starts[part]])]

    def __add__(self, other: "Corpus") -> "Corpus":
        return Corpus(self._parts + other._parts)

    def shards(self) -> Iterator[tuple[Shard, np.ndarray]]:
        """Each shard and its chosen rows. Its columns are forgotten once the next is taken."""
        return ((Shard(path), np.asarray(rows, int)) for path, rows in self._parts)

    def map(self, function: Callable[[Shard, np.ndarray], T], mapper: Mapper = map) -> list[T]:
        """The function's result for each of `shards`."""
        return list(mapper(partial(_applied, function), self.shards()))

    def where(self, condition: Callable[[Shard], np.ndarray]) -> "Corpus":
        """The rows for which `condition`, given a whole shard, is true."""
        parts: list[tuple[Path, np.ndarray | range]] = []
        for shard, rows in self.shards():
            kept = rows[condition(shard)[rows]].astype(np.min_scalar_type(len(shard)))
            parts.append((shard.path, range(len(shard)) if len(kept) == len(shard) else kept))
        return Corpus(parts)

    def among(self, adslabs: Set[str], inside: bool = True) -> "Corpus":
        """The frames of these adslabs, or of all others."""
        return self.where(
            lambda s: np.array([(a in adslabs) == inside for a in s.adslabs.tolist()])
        )

    def made_of(self, numbers: Sequence[int]) -> "Corpus":
        """The structures that have no other elements."""
        return self.where(lambda s: compositions(s)[:, numbers].sum(axis=1) == s.sizes)

    @cached_property
    def adslabs(self) -> set[str]:
        """The `System.adslab_hash` values."""
        return {adslab for shard, rows in self.shards() for adslab in shard.adslabs[rows].tolist()}

    @cached_property
    def elements(self) -> list[int]:
        """The atomic numbers that occur."""
        counts = sum((compositions(s)[rows].sum(axis=0) for s, rows in self.shards()), np.zeros(1))
        return np.flatnonzero(counts).tolist()

    @cached_property
    def energy_labels(self) -> set[tuple[EnergyKind, str]]:
        """The kinds and settings of its energies."""
        return {
            shard.energy_labels[index]
            for shard, rows in self.shards()
            for index in np.unique(shard.label_index[rows])
            if index >= 0
        }

    @cached_property
    def checksum(self) -> str:
        """A hash of the content, wherever the files lie."""
        return digest([digest(shard.checksum, rows) for shard, rows in self.shards()])


def _applied(function: Callable[[Shard, np.ndarray], T], part: tuple[Shard, np.ndarray]) -> T:
    return function(*part)


def compositions(shard: Shard) -> np.ndarray:
    """The number of atoms (structures, elements) of each element."""
    cells = np.repeat(np.arange(len(shard)) * ELEMENTS, shard.sizes) + shard.numbers
    return np.bincount(cells, minlength=len(shard) * ELEMENTS).reshape(-1, ELEMENTS)
