"""Any data set as shards, so that it can be streamed. Other formats are converted once."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from pathlib import Path

from catflow.core.hashing import digest
from catflow.core.paths import cache_dir, filled_once
from catflow.core.progress import progress_bar
from catflow.datasets.files import stream_systems
from catflow.datasets.shard_reader import VERSION, Shard, ShardSet, shard_files
from catflow.datasets.shard_writer import Row, write_rows, write_shards
from catflow.datasets.sources import Source, sources
from catflow.datasets.trajectories import with_reference

__all__ = ["Shard", "ShardSet", "shards_of", "write_shards"]

LARGE = 32e6  # bytes. A larger file is converted by itself, so other selections of files reuse it.
LONGEST_RELAXATION = 5000  # frames
CONVERSION = 2  # raise it when the same files would give other shards


def shards_of(names: Iterable[str | Path]) -> list[Path]:
    """The shards of files, folders and named data sets, in order.

    What is not shards is converted into the user cache, and again only if a file changes.
    The first frame of a converged relaxation gets the last as its reference.
    """
    paths = []
    for alone, group in groupby(sources(names), key=_stands_alone):
        for batch in ([source] for source in group) if alone else [list(group)]:
            paths += shard_files(batch[0].path if _is_ready(batch[0]) else _converted(batch))
    return paths


def _is_ready(source: Source) -> bool:
    return source.is_shards and source.selection == slice(None)


def _stands_alone(source: Source) -> bool:
    return source.is_shards or source.path.stat().st_size > LARGE


def _converted(batch: Sequence[Source]) -> Path:
    folder = cache_dir() / "converted" / digest(VERSION, CONVERSION, [_stamp(s) for s in batch])
    return filled_once(folder, lambda scratch: write_rows(_rows(batch), scratch))


def _stamp(source: Source) -> list[object]:
    states = [(str(f.resolve()), f.stat().st_size, f.stat().st_mtime_ns) for f in source.files]
    return [source.path.name, str(source.selection), states]


def _rows(batch: Sequence[Source]) -> Iterator[Row]:
    with progress_bar("Converting to shards", None, "structures") as bar:
        for _, found in groupby(stream_systems(batch), key=lambda entry: entry[0]):
            rows = (Row(s, atoms.info.get("y_relaxed", math.nan)) for _, s, atoms in found)
            for row in _with_reference(rows):
                yield row
                bar.update()


def _with_reference(rows: Iterator[Row]) -> Iterator[Row]:
    head = list(islice(rows, LONGEST_RELAXATION + 1))
    if len(head) <= LONGEST_RELAXATION:
        head[0] = head[0]._replace(system=with_reference([row.system for row in head]))
    return chain(head, rows)
