"""The structures that a data set offers for relaxation, so that some can be chosen."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from catflow.core.hashing import digest
from catflow.datasets import catalogue
from catflow.datasets.files import read_systems
from catflow.datasets.shards import ShardSet, shards_of
from catflow.datasets.trajectories import as_starting_points
from catflow.structures.system import System


class Listing(NamedTuple):
    """`ids` and `adslabs` (`System.adslab_hash`) have one entry for each of `systems`."""

    systems: list[System] | ShardSet
    ids: list[str]
    adslabs: list[str]
    checksum: str

    def select(self, indices: Iterable[int]) -> Iterator[System]:
        """The systems at these places."""
        if isinstance(self.systems, ShardSet):
            return self.systems.select(indices)
        return (self.systems[index] for index in indices)


def list_starts(name: str) -> Listing:
    """OC20's sets stay on disk until a structure is asked for. Others are read whole."""
    if name in catalogue.OC20:
        shards = ShardSet(shards_of([name]))
        return Listing(shards, shards.ids, shards.adslabs.tolist(), shards.checksum)
    systems = as_starting_points(read_systems([name]))
    content = [
        digest(s.id, s.geometry_hash, s.tags, s.fixed, s.reference, s.spins) for s in systems
    ]
    ids, adslabs = [s.id for s in systems], [s.adslab_hash for s in systems]
    return Listing(systems, ids, adslabs, digest(content))
