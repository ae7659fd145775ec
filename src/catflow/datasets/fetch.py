"""From the names of OC20's sets to their shards in the user cache."""

import gzip
import logging
import os
import re
import shutil
import tarfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from catflow.core.downloads import download, md5_of, remote_size
from catflow.core.errors import CatflowError, InputError, one_line, require_positive, unknown
from catflow.core.locks import is_held, locked
from catflow.core.paths import cache_dir, filling
from catflow.datasets import catalogue
from catflow.datasets.catalogue import OC20, Archive, DataSet, size_text
from catflow.datasets.is2re import convert_lmdb, unpacked_in_turn
from catflow.datasets.molecular.sets import DOWNLOADS
from catflow.datasets.s2ef import convert_s2ef

log = logging.getLogger(__name__)

OFFICIAL = "https://dl.fbaipublicfiles.com/opencatalystproject/data"
LMDB_BYTES = 145_000  # for one IS2RE structure, nearly all of it edges


@dataclass(frozen=True)
class Options:
    """How to fetch."""

    mirror: str | None = None  # the address of a folder of archives, instead of OC20's
    md5: str | None = None  # of a repacked archive, instead of OC20's
    keep_archive: bool = False
    workers: int | None = None  # processes for S2EF; one for each core, up to 16, if not given

    def __post_init__(self) -> None:
        require_positive(self, "workers")
        if self.mirror and not re.fullmatch(r"https?://[^\s/@\[\]]+(/[!-~]*)?", self.mirror):
            raise InputError(
                "the mirror must be an address such as https://host/folder, without a login; "
                "for a folder on this machine, set CATFLOW_DATA"
            )
        if self.md5 is not None and not re.fullmatch("[0-9a-f]{32}", self.md5):
            raise InputError(f"--md5 {self.md5}: expected 32 digits of 0-9 and a-f")


def fetch(names: Iterable[str], options: Options) -> None:
    """Make the named sets readable, going on from any earlier attempt."""
    by_archive: dict[Archive, list[DataSet]] = {}
    for name in dict.fromkeys(names):
        if name not in catalogue.NAMES:
            raise InputError(unknown("data set", name, [*catalogue.NAMES, *DOWNLOADS]))
        if name in OC20:
            by_archive.setdefault(OC20[name].archive, []).append(OC20[name])
    if options.md5 and len(by_archive) > 1:
        raise InputError("--md5 is the checksum of one archive, and these sets come from several")
    for archive, datasets in by_archive.items():
        if _absent(datasets):
            with _alone_with(archive):
                _fetch(replace(archive, md5=options.md5 or archive.md5), datasets, options)


@contextmanager
def _alone_with(archive: Archive) -> Iterator[None]:
    lock = _downloads() / f"{archive.stem}.lock"
    if lock.exists() and is_held(lock):
        log.info("Waiting for another process that is fetching %s", archive.file)
    with locked(lock):
        yield


def _fetch(archive: Archive, datasets: Sequence[DataSet], options: Options) -> None:
    for dataset in _absent(datasets):
        if unpacked := catalogue.find_unpacked(dataset):
            _from_unpacked(unpacked, dataset, archive, options)
    if not (wanted := _absent(datasets)):
        return
    if wanted[0].lmdb:  # they are small, and would each cost the whole download again
        extra = [OC20[name] for name in catalogue.VALIDATION if not catalogue.find(name)]
        wanted = list(dict.fromkeys(wanted + extra))
        _scratch_lmdb().unlink(missing_ok=True)  # what a killed process left
    path = _checked_archive(archive, wanted, options)
    try:
        if wanted[0].lmdb:
            with closing(unpacked_in_turn(path, wanted, _scratch_lmdb())) as in_turn:
                for dataset in in_turn:
                    _convert(_scratch_lmdb(), dataset, archive, options)
        else:
            _convert(path, wanted[0], archive, options)
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path}: the archive cannot be read: {one_line(error)}") from None
    if not options.keep_archive:
        _downloaded(archive).unlink(missing_ok=True)


def _from_unpacked(path: Path, dataset: DataSet, archive: Archive, options: Options) -> None:
    if dataset.lmdb:
        share = path.stat().st_size / (dataset.structures * LMDB_BYTES)
    else:
        share = len(list(path.glob("*.extxyz*"))) * catalogue.S2EF_FRAMES / dataset.structures
    _require_room({"shards": share * dataset.shard_size - _size(_partial(dataset, archive))})
    _convert(path, dataset, archive, options)


def _checked_archive(archive: Archive, wanted: Sequence[DataSet], options: Options) -> Path:
    """The archive, from `CATFLOW_DATA`, an earlier download or the network."""
    target = _downloaded(archive)
    if path := target if target.exists() else catalogue.find_archive(archive):
        _require_room(_conversion_needs(archive, wanted, path.stat().st_size))
        if path != target and (found := md5_of(path)) != archive.md5:
            raise InputError(f"{path}: its md5 is {found}, not {archive.md5}; is it whole?")
        return path
    url = f"{(options.mirror or OFFICIAL).rstrip('/')}/{archive.file}"
    size, part = remote_size(url), target.with_name(f"{target.name}.part")
    _require_room({"the download": size - _size(part)} | _conversion_needs(archive, wanted, size))
    log.info("Downloading %s (%s; OC20, CC BY 4.0)", url, size_text(size))
    download(url, part, size)
    if (found := md5_of(part)) != archive.md5:
        part.unlink()
        raise CatflowError(f"{url}: its md5 is {found}, not {archive.md5}, so it was deleted")
    return part.replace(target)


def _convert(source: Path, dataset: DataSet, archive: Archive, options: Options) -> None:
    """The set's folder appears only once it is whole."""
    folder = catalogue.fetched_folder(dataset.name)
    log.info("Converting %s", dataset.name)
    if dataset.lmdb:
        with filling(folder) as scratch:
            convert_lmdb(source, dataset, scratch)
        return
    partial = _partial(dataset, archive)
    convert_s2ef(source, partial, options.workers or min(16, os.cpu_count() or 1))
    partial.replace(folder)
    for leftover in folder.glob(".*"):
        leftover.unlink()


def _conversion_needs(archive: Archive, wanted: Sequence[DataSet], size: int) -> dict[str, float]:
    """Bytes, by purpose, in proportion to the archive's real `size`."""
    share = size / archive.size
    needs = {"shards": sum(share * d.shard_size - _size(_partial(d, archive)) for d in wanted)}
    if wanted[0].lmdb:
        needs["one LMDB at a time"] = share * max(d.structures for d in wanted) * LMDB_BYTES
    return needs


def _require_room(needs: dict[str, float]) -> None:
    needs = {purpose: max(size, 0) for purpose, size in needs.items()}
    total, free = sum(needs.values()), shutil.disk_usage(_downloads()).free
    parts = ", ".join(f"{size_text(size)} for {purpose}" for purpose, size in needs.items())
    message = f"{size_text(total)} is needed in {cache_dir()} ({parts}); {size_text(free)} is free"
    if total > free:
        raise CatflowError(f"{message}. Make room, or set CATFLOW_CACHE to a larger disk")
    log.info("%s", message)


def _absent(datasets: Sequence[DataSet]) -> list[DataSet]:
    return [dataset for dataset in datasets if not catalogue.find_shards(dataset.name)]


def _downloads() -> Path:
    return cache_dir() / "data" / "downloads"


def _downloaded(archive: Archive) -> Path:
    """A file gets this name only once its checksum has passed."""
    return _downloads() / f"{archive.md5}-{archive.file}"


def _scratch_lmdb() -> Path:
    return _downloads() / "member.lmdb"


def _partial(dataset: DataSet, archive: Archive) -> Path:
    return catalogue.fetched_folder(f".{dataset.name}-{archive.md5}")


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.glob("*")) if file.is_file())
