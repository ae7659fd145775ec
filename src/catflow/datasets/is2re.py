"""OC20's IS2RE splits, turned into shards."""

import math
import shutil
import tarfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tqdm.utils import CallbackIOWrapper

from catflow.core.downloads import BLOCK
from catflow.core.errors import InputError, naming
from catflow.core.progress import byte_bar, progress_bar
from catflow.datasets.catalogue import DataSet
from catflow.datasets.compression import require_expansion
from catflow.datasets.readers import read_file
from catflow.datasets.shard_writer import Row, write_rows
from catflow.structures.convert import as_given


def convert_lmdb(path: Path, dataset: DataSet, folder: Path) -> None:
    """Write one split's shards, with OC20's own tags and constraints."""

    def rows() -> Iterator[Row]:
        for atoms in read_file(path):
            system = as_given(atoms, atoms.info["id"], dataset.name)
            yield Row(system, atoms.info.get("y_relaxed", math.nan))
            bar.update()

    with progress_bar(f"Converting {dataset.name}", dataset.structures, "structures") as bar:
        write_rows(rows(), folder)


def unpacked_in_turn(
    archive: Path, wanted: Sequence[DataSet], lmdb: Path
) -> Generator[DataSet, None, None]:
    """Yield each wanted split while its LMDB, which cannot be read as a stream, is at `lmdb`.

    No name in the archive is used as a path, and reading stops after the last wanted split.
    """
    remaining = {dataset.lmdb: dataset for dataset in wanted}
    size = archive.stat().st_size
    with archive.open("rb") as file, byte_bar("Unpacking", size) as bar:
        watched = CallbackIOWrapper(bar.update, file, "read")
        with tarfile.open(fileobj=watched, mode="r:gz") as tar:
            for member in tar:
                with naming(archive):  # skipping a member expands it too
                    require_expansion(size, member.offset_data + member.size)
                name = "/".join(Path(member.name).parts[-4:])
                if member.isfile() and name in remaining:
                    with _unpacked(tar.extractfile(member), lmdb):
                        yield remaining.pop(name)
                if not remaining:
                    return
    raise InputError(f"{archive}: it does not hold {', '.join(remaining)}")


@contextmanager
def _unpacked(member: Any, path: Path) -> Iterator[None]:
    try:
        with path.open("wb") as file:
            shutil.copyfileobj(member, file, BLOCK)
        yield
    finally:
        path.unlink(missing_ok=True)
