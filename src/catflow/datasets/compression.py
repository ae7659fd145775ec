"""Compressed files, and how far any file may expand."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any

from catflow.core.errors import InputError

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
MAX_RATIO = 200
ALWAYS_ALLOWED = 100 * 10**6  # bytes
BLOCK = 2**20


def plain_name(path: Path) -> Path:
    """The path without a suffix such as `.gz`."""
    return path.with_suffix("") if path.suffix.lower() in OPENERS else path


def first_bytes(path: Path, count: int) -> bytes:
    """The start of a file's content, whether it is compressed or not."""
    with OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
        return file.read(count)


@contextmanager
def expanded(path: Path) -> Iterator[Path]:
    """The file itself or, if it is compressed, a temporary one with its content.

    Databases need a real file, and every step back in a compressed stream starts it anew.
    """
    if plain_name(path) == path:
        yield path
        return
    with NamedTemporaryFile(prefix="catflow-") as copy:
        _expand(path, path.suffix.lower(), path.stat().st_size, copy)
        copy.flush()
        yield Path(copy.name)


def unxz(data: bytes) -> bytes:
    """`lzma.decompress`, within the limit."""
    content = io.BytesIO()
    _expand(io.BytesIO(data), ".xz", len(data), content)
    return content.getvalue()


def inflate(data: bytes) -> bytes:
    """`zlib.decompress`, within the limit."""
    content = zlib.decompressobj().decompress(data, _limit(len(data)) + 1)
    require_expansion(len(data), len(content))
    return content


def require_expansion(packed: int, unpacked: int) -> None:
    """Refuse content of `unpacked` bytes, if that is out of all proportion to `packed`."""
    if unpacked > _limit(packed):
        raise InputError(
            f"it expands to over {MAX_RATIO} times its size, which is the limit; "
            "if you trust it, unpack it yourself"
        )


def _limit(packed: int) -> int:
    return max(ALWAYS_ALLOWED, MAX_RATIO * packed)


def _expand(source: Path | IO[bytes], suffix: str, size: int, target: IO[bytes]) -> None:
    with OPENERS[suffix](source) as file:
        while block := file.read(BLOCK):
            require_expansion(size, target.tell() + len(block))
            target.write(block)
