"""The files that a name, a path, a folder or a pattern stands for."""

import logging
import os
from collections.abc import Iterable, Iterator
from glob import glob
from pathlib import Path
from typing import NamedTuple

from catflow.core.errors import InputError
from catflow.datasets import catalogue
from catflow.datasets.formats import evident_format
from catflow.datasets.mini import MINI_FILE
from catflow.datasets.pairing import pair_files
from catflow.datasets.shard_reader import SUFFIX, shard_files

log = logging.getLogger(__name__)

VASP_STEPS = {"vasp-out", "vasp-xdatcar", "vasp-xml"}  # beside a POSCAR, they only repeat its run


class Source(NamedTuple):
    """A file or a folder of shards, and which of its structures are wanted."""

    path: Path
    selection: slice
    reference: Path | None = None  # the file that has their relaxed geometries

    @property
    def is_shards(self) -> bool:
        """Whether it is a shard or a folder of them."""
        return self.path.suffix == SUFFIX or self.path.is_dir()

    @property
    def files(self) -> list[Path]:
        """All that is read for it."""
        return shard_files(self.path) or [file for file in (self.path, self.reference) if file]

    @property
    def label(self) -> str:
        """How messages name it."""
        return "mini" if self.path == MINI_FILE else str(self.path)


def sources(names: Iterable[str | Path]) -> Iterator[Source]:
    """The files that names, paths, patterns and selections stand for."""
    for name in map(str, names):
        found, selection = _locate(name), slice(None)
        if not found and "@" in Path(name).name:
            name, _, index = name.rpartition("@")
            found, selection = _locate(name), _selection(name, index)
        if not found:
            raise InputError(f"{name}: no such file, folder or data set")
        pairs = pair_files(_files(name, found))
        if references := [(path, other) for path, other in pairs.items() if other]:
            log.info(
                "%s: %d paired by name, such as %s with the reference %s",
                *(name, len(references), *references[0]),
            )
        yield from (Source(path, selection, other) for path, other in pairs.items())


def _locate(name: str) -> list[Path]:
    if name in catalogue.NAMES:  # a file of such a name is ./mini
        return [catalogue.require(name)]
    path = Path(name).expanduser()
    if path.exists():
        return [path] if name else []
    root = next(filter(Path.is_dir, path.parents))  # so `run [1]/*.cif` has one wildcard
    matches = glob(str(path.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    return sorted(root / match for match in matches)


def _selection(name: str, index: str) -> slice:
    try:
        bounds = [int(part) if part else None for part in index.split(":")]
        if bounds[2:] == [0]:
            raise ValueError
        return slice(*bounds) if len(bounds) > 1 else slice(int(index), int(index) + 1 or None)
    except (ValueError, TypeError):
        raise InputError(f"{name}@{index}: no such file, and no index such as @0 or @2:5") from None


def _files(name: str, found: list[Path]) -> list[Path]:
    """A file that is named is always read. Of a folder or a pattern, only those of structures."""
    if len(found) == 1 and not found[0].is_dir():
        return found
    taken, left_out = _sift([path for path in found if not path.is_dir()])
    for folder in filter(Path.is_dir, found):
        for own, others in _search(folder):
            taken += own
            left_out += others
    if not taken:
        raise InputError(f"{name}: no file there is in a known format of structures")
    if left_out:
        more = f" and {len(left_out) - 3} more" if len(left_out) > 3 else ""
        log.warning("%s: not read: %s%s", name, ", ".join(map(str, left_out[:3])), more)
    return list(dict.fromkeys(taken))


def _search(top: Path) -> Iterator[tuple[list[Path], list[Path]]]:
    """Files to read and to leave out. Subfolders count only where a folder has no structures."""
    for name, folders, file_names in os.walk(top):
        folder, folders[:] = Path(name), _visible(folders)
        files = [folder / file for file in _visible(file_names)]
        if files and all(file.suffix == SUFFIX for file in files):
            taken, others = [folder], list[Path]()
        else:
            taken, others = _sift(files)
        others += [folder / below for below in folders if taken or (folder / below).is_symlink()]
        if taken:
            folders.clear()
        yield taken, others


def _visible(names: list[str]) -> list[str]:
    """Without hidden files, LMDB's locks, and the folder that macOS adds to an archive."""
    return sorted(n for n in names if not n.startswith((".", "__MACOSX")) and n[-5:] != "-lock")


def _sift(files: list[Path]) -> tuple[list[Path], list[Path]]:
    formats = {file: _format(file) for file in files}
    vasp_runs = {file.parent for file, found in formats.items() if found == "vasp"}
    wanted = {
        file: bool(found) and not (found in VASP_STEPS and file.parent in vasp_runs)
        for file, found in formats.items()
    }
    return [file for file in files if wanted[file]], [file for file in files if not wanted[file]]


def _format(path: Path) -> str | None:
    if not path.is_file():
        return None
    try:
        return "shard" if path.suffix == SUFFIX else evident_format(path)
    except Exception:  # the reader will meet the same error, and name the file
        return "damaged"
