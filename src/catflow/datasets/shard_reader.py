"""Reading shards: safetensors files of a few thousand structures each. See docs/data.md."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from catflow.core.errors import InputError, one_line
from catflow.core.hashing import digest
from catflow.structures.system import Energy, EnergyKind, System

SUFFIX = ".safetensors"
VERSION_KEY, VERSION = "catflow_shard", "1"


class Shard:
    """One file of m structures. It is never held open, and only the columns asked for are kept."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        with self._opened() as file:
            metadata = file.metadata() or {}
            if VERSION_KEY not in metadata:
                raise InputError(f"{path}: it is a safetensors file, but no shard of structures")
            if metadata[VERSION_KEY] != VERSION:
                raise InputError(
                    f"{path}: it has shard format {metadata[VERSION_KEY]}, "
                    f"and this catflow reads format {VERSION}"
                )
            self._length: int = file.get_slice("energies").get_shape()[0]
            self.checksum: str = metadata["checksum"]
            self.energy_labels: list[tuple[EnergyKind, str]] = [
                (kind, settings) for kind, settings in json.loads(metadata["energy_labels"])
            ]

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> System:
        index = range(len(self))[index]
        with self._opened() as file:
            names = file.keys()
            return self._system({name: file.get_slice(name) for name in names}, index)

    def __iter__(self) -> Iterator[System]:
        return self.select(range(len(self)))

    def select(self, rows: Iterable[int]) -> Iterator[System]:
        """These structures, from one reading of the file."""
        with self._opened() as file:
            names = file.keys()
            columns = {name: file.get_tensor(name) for name in names}
        return (self._system(columns, row) for row in rows)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of atoms (m,)."""
        return np.diff(self._column("atom_offsets"))

    @cached_property
    def ids(self) -> list[str]:
        """The structures' ids."""
        text, offsets = self._column("ids").tobytes(), self._column("id_offsets").tolist()
        return [text[start:stop].decode() for start, stop in pairwise(offsets)]

    @cached_property
    def adslabs(self) -> np.ndarray:
        """`System.adslab_hash` (m,), as strings."""
        codes = self._column("adslabs")
        return codes.view(f"S{codes.shape[1]}").ravel().astype(str)

    @cached_property
    def has_reference(self) -> np.ndarray:
        """Which structures (m,) have a reference geometry."""
        return self._column("with_reference")

    @cached_property
    def has_forces(self) -> np.ndarray:
        """Which structures (m,) have both forces and an energy."""
        return self._column("with_forces") & (self.label_index >= 0)

    @cached_property
    def energies(self) -> np.ndarray:
        """Energies (m,) in eV; nan where there is none."""
        return self._column("energies")

    @cached_property
    def relaxed_energies(self) -> np.ndarray:
        """OC20's `y_relaxed` (m,) in eV; nan where there is none."""
        return self._column("relaxed_energies")

    @cached_property
    def label_index(self) -> np.ndarray:
        """Each energy's place (m,) in `energy_labels`; -1 where there is none."""
        return self._column("label_index")

    @property
    def numbers(self) -> np.ndarray:
        """The atomic numbers of all structures, end to end. Read anew at each use."""
        return self._column("numbers")

    @property
    def lattices(self) -> tuple[np.ndarray, np.ndarray]:
        """Cells (m, 3, 3) and periodicities (m, 3). Read anew at each use."""
        return self._column("cell"), self._column("pbc")

    def _column(self, name: str) -> np.ndarray:
        with self._opened() as file:
            return file.get_tensor(name)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            with safe_open(self.path, "numpy") as file:
                yield file
        except (SafetensorError, OSError) as error:
            raise InputError(f"{self.path}: the shard cannot be read: {one_line(error)}") from None

    def _system(self, columns: Mapping[str, Any], index: int) -> System:
        def own(name: str) -> Any:
            return columns[name][index : index + 1][0]

        def span(name: str) -> slice:
            return slice(*columns[name][index : index + 2].tolist())

        def vectors(name: str) -> np.ndarray | None:
            return columns[name][atoms].astype(float) if own(f"with_{name}") else None

        atoms, label, name = span("atom_offsets"), own("label_index"), span("id_offsets")
        return System(
            id=columns["ids"][name].tobytes().decode() if name.stop > name.start else "",
            numbers=columns["numbers"][atoms].astype(int),
            positions=columns["positions"][atoms].astype(float),
            cell=own("cell").copy(),
            pbc=own("pbc").copy(),
            tags=columns["tags"][atoms].astype(int),
            fixed=columns["fixed"][atoms].copy(),
            reference=vectors("reference"),
            energy=Energy(float(own("energies")), *self.energy_labels[label])
            if label >= 0
            else None,
            forces=vectors("forces"),
            source=str(self.path),
        )


class ShardSet:
    """Several shards as one sequence of Systems, each of which is built only when asked for."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self.shards = [Shard(path) for path in paths]
        self._starts = np.cumsum([0, *map(len, self.shards)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, index: int) -> System:
        shard, row = self.find(index)
        return shard[row]

    def __iter__(self) -> Iterator[System]:
        return (system for shard in self.shards for system in shard)

    def select(self, indices: Iterable[int]) -> Iterator[System]:
        """These structures. In ascending order, each shard is read once."""
        for shard, places in groupby(map(self.find, indices), key=lambda place: place[0]):
            yield from shard.select(row for _, row in places)

    def find(self, index: int) -> tuple[Shard, int]:
        """The shard that holds a structure, and its place there."""
        index = range(len(self))[index]
        number = np.searchsorted(self._starts, index, side="right") - 1
        return self.shards[number], index - int(self._starts[number])

    @property
    def adslabs(self) -> np.ndarray:
        """`System.adslab_hash` of every structure."""
        return np.concatenate([shard.adslabs for shard in self.shards])

    @property
    def ids(self) -> list[str]:
        """The id of every structure."""
        return [name for shard in self.shards for name in shard.ids]

    @property
    def checksum(self) -> str:
        """A hash of the content, wherever the files lie."""
        return digest([shard.checksum for shard in self.shards])


def shard_files(path: Path) -> list[Path]:
    """`path` if it is a shard, or the shards in the folder `path`, in order."""
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return [file for file in files if file.suffix == SUFFIX and not file.name.startswith(".")]
