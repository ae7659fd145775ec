"""The named data sets: what they are, where they come from, and where they are on this machine."""

from dataclasses import dataclass
from pathlib import Path

from catflow.core.errors import InputError
from catflow.core.paths import cache_dir, data_dir
from catflow.datasets.mini import MINI_FILE

GB = 10**9
S2EF_FRAMES = 5000  # in each file of an S2EF archive


@dataclass(frozen=True)
class Archive:
    """A file that OC20 publishes."""

    file: str
    size: float  # bytes, roughly
    md5: str

    @property
    def stem(self) -> str:
        """The folder that it unpacks to."""
        return self.file.partition(".")[0]


@dataclass(frozen=True)
class DataSet:
    """One split of OC20."""

    name: str
    archive: Archive
    structures: int  # roughly
    lmdb: str = ""  # an IS2RE split's path below the archive's `data` folder

    @property
    def shard_size(self) -> int:
        """Bytes, for 80 atoms a structure. IS2RE has references as well as forces."""
        return self.structures * (3300 if self.lmdb else 2300)


def _is2re(name: str, folder: str, structures: int) -> DataSet:
    md5 = "cfc04dd2f87b4102ab2f607240d25fb1"
    archive = Archive("is2res_train_val_test_lmdbs.tar.gz", 8.1 * GB, md5)
    return DataSet(name, archive, structures, f"is2re/{folder}/data.lmdb")


def _s2ef(split: str, structures: int, gigabytes: float, md5: str) -> DataSet:
    archive = Archive(f"s2ef_{split}.tar", gigabytes * GB, md5)
    return DataSet(f"s2ef_{split.removeprefix('train_').lower()}", archive, structures)


VALIDATION = ("id", "ood_ads", "ood_cat", "ood_both")
OC20 = {
    dataset.name: dataset
    for dataset in (
        *(_is2re(name, f"all/val_{name}", 25_000) for name in VALIDATION),
        _is2re("is2re_10k", "10k/train", 10_000),
        _is2re("is2re_100k", "100k/train", 100_000),
        _is2re("is2re_all", "all/train", 460_000),
        _s2ef("train_200K", 200_000, 0.3, "f8d0909c2623a393148435dede7d3a46"),
        _s2ef("train_2M", 2_000_000, 3.4, "953474cb93f0b08cdc523399f03f7c36"),
        _s2ef("train_20M", 20_000_000, 34, "863bc983245ffc0285305a1850e19cf7"),
        _s2ef("train_all", 134_000_000, 225, "12a7087bfd189a06ccbec9bc7add2bcd"),
        _s2ef("val_id", 1_000_000, 1.7, "f57f7f5c1302637940f2cc858e789410"),
        _s2ef("val_ood_ads", 1_000_000, 1.7, "431ab0d7557a4639605ba8b67793f053"),
        _s2ef("val_ood_cat", 1_000_000, 1.7, "532d6cd1fe541a0ddb0aa0f99962b7db"),
        _s2ef("val_ood_both", 1_000_000, 1.9, "5731862978d80502bbf7017d68c2c729"),
    )
}
NAMES = ("mini", *OC20)


def fetched_folder(name: str) -> Path:
    """Where `catflow data fetch` puts a set's shards."""
    return cache_dir() / "data" / "shards" / name


def find_shards(name: str) -> Path | None:
    """The folder of a set's shards, in `CATFLOW_DATA` or the user cache."""
    return next(filter(Path.is_dir, (data_dir() / "shards" / name, fetched_folder(name))), None)


def find_unpacked(dataset: DataSet) -> Path | None:
    """The set's LMDB, or its folder of S2EF files, if the archive is unpacked in `CATFLOW_DATA`."""
    root, stem = data_dir(), dataset.archive.stem
    if dataset.lmdb:
        files = (folder / dataset.lmdb for folder in (root, root / "data", root / stem / "data"))
        return next(filter(Path.is_file, files), None)
    folders = (root / stem / stem, root / stem)
    return next((folder for folder in folders if any(folder.glob("*.extxyz*"))), None)


def find_archive(archive: Archive) -> Path | None:
    """The archive, if it is in `CATFLOW_DATA`."""
    path = data_dir() / archive.file
    return path if path.is_file() else None


def find(name: str) -> Path | None:
    """The file or folder from which a named set can be read at once."""
    if name == "mini":
        return MINI_FILE
    return find_shards(name) or (find_unpacked(OC20[name]) if OC20[name].lmdb else None)


def require(name: str) -> Path:
    """Like `find`, but an absent set is an error that says how to get it."""
    if path := find(name):
        return path
    dataset = OC20[name]
    if local := _to_convert(dataset):
        raise InputError(f"data set {name}: run `catflow data fetch {name}` to convert {local}")
    raise InputError(
        f"data set {name} is not here: run `catflow data fetch {name}` "
        f"(a download of {size_text(dataset.archive.size)}), or set CATFLOW_DATA to a folder "
        f"that holds {dataset.lmdb or dataset.archive.file}"
    )


def whereabouts(dataset: DataSet) -> str:
    """Whether a set is here, and where."""
    if local := not find(dataset.name) and _to_convert(dataset):
        return f"not yet converted from {local}"
    return str(find(dataset.name) or "absent")


def _to_convert(dataset: DataSet) -> Path | None:
    return find_unpacked(dataset) or find_archive(dataset.archive)


def size_text(size: float) -> str:
    """A number of bytes, for messages."""
    if size < 0.1 * GB:
        return f"{size / 1e6:.0f} MB"
    return f"{size / GB:,.{1 if size < 10 * GB else 0}f} GB"
