"""OC20's S2EF files, `N.extxyz.xz` and `N.txt.xz`, turned into shards."""

import lzma
import re
import tarfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from catflow.core.errors import InputError, one_line
from catflow.core.processes import parallel_map
from catflow.core.progress import progress_bar
from catflow.datasets.compression import unxz
from catflow.datasets.frames import read_frames
from catflow.datasets.shard_writer import Row, write_rows
from catflow.structures.system import OC20_SETTINGS, Energy

FILE_NAME = re.compile(r"(\d+)\.(extxyz|txt)(\.xz)?")


class Member(NamedTuple):
    """A file, or a stretch of a tar file, which is so read without being unpacked."""

    name: str
    path: Path
    offset: int
    size: int

    def text(self) -> str:
        """Its content, decompressed."""
        with self.path.open("rb") as file:
            file.seek(self.offset)
            data = file.read(self.size)
        return (unxz(data) if self.name.endswith(".xz") else data).decode()


class Pair(NamedTuple):
    """Up to 5,000 frames, and a line `randomSID,frameFID,REFERENCE_ENERGY` for each."""

    number: int
    frames: Member
    references: Member


def convert_s2ef(source: Path, folder: Path, workers: int) -> None:
    """Convert a tar file or a folder, except for the pairs that `folder` has already."""
    missing = [pair for pair in _pairs(source) if not _marker(folder, pair).exists()]
    with progress_bar("Converting", len(missing), "files") as bar:
        for _ in parallel_map(partial(_convert, folder), missing, workers):
            bar.update()


def _members(source: Path) -> list[Member]:
    if source.is_dir():
        return [Member(file.name, file, 0, file.stat().st_size) for file in source.iterdir()]
    with tarfile.open(source, "r:") as tar:
        return [Member(Path(m.name).name, source, m.offset_data, m.size) for m in tar if m.isfile()]


def _pairs(source: Path) -> list[Pair]:
    found = {
        (int(match[1]), match[2]): member
        for member in _members(source)
        if (match := FILE_NAME.fullmatch(member.name))
    }
    if not found:
        raise InputError(f"{source}: it holds no files named as OC20's 0.extxyz.xz")
    numbers = sorted({number for number, _ in found})
    try:
        return [Pair(number, found[number, "extxyz"], found[number, "txt"]) for number in numbers]
    except KeyError as error:
        raise InputError("{}: {}.{}.xz is missing".format(source, *error.args[0])) from None


def _marker(folder: Path, pair: Pair) -> Path:
    return folder / f".{pair.number}.done"


def _convert(folder: Path, pair: Pair) -> None:
    write_rows(_rows(pair), folder, prefix=f"{pair.number:06}-")
    _marker(folder, pair).touch()


def _rows(pair: Pair) -> Iterator[Row]:
    source = f"{pair.frames.path}: {pair.frames.name}"
    try:
        lines = pair.references.text().splitlines()
        for frame, line in zip(read_frames(pair.frames.text()), lines, strict=True):
            sid, fid, reference = line.split(",")
            name = f"{sid.removeprefix('random')}-{fid.removeprefix('frame')}"
            assert frame.energy is not None
            energy = Energy(frame.energy.value - float(reference), "adsorption", OC20_SETTINGS)
            yield Row(replace(frame, id=name, energy=energy, source=source))
    except (lzma.LZMAError, EOFError, ValueError, KeyError) as error:
        cause = f"a frame has no {error}" if isinstance(error, KeyError) else one_line(error)
        raise InputError(
            f"{source} and {pair.references.name} cannot be read together: {cause}"
        ) from None
