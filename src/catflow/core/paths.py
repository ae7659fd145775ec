"""Where catflow finds its own files, and how it writes users' files."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from catflow.core.hashing import digest
from catflow.core.locks import locked

PACKAGE = Path(__file__).resolve().parent.parent


def bundled(folder: str) -> Path:
    """A folder such as `workflows`: inside a wheel, and at the top of a checkout."""
    installed = PACKAGE / folder
    return installed if installed.is_dir() else PACKAGE.parent.parent / folder


def cache_dir() -> Path:
    """The folder for programs and compiled code: `CATFLOW_CACHE`, or the user cache."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "catflow"
    return Path(os.environ.get("CATFLOW_CACHE") or default).expanduser().absolute()


def home_dir() -> Path:
    """The folder for the private database and the runs: `CATFLOW_HOME`, or `~/.catflow`."""
    return Path(os.environ.get("CATFLOW_HOME") or "~/.catflow").expanduser().absolute()


def runs_dir() -> Path:
    """The folder for a job's DFT runs: `CATFLOW_RUNS`, or else the working folder."""
    return Path(os.environ.get("CATFLOW_RUNS") or ".").expanduser().absolute()


def data_dir() -> Path:
    """The folder that is searched before any download: `CATFLOW_DATA`, or one in the cache."""
    return Path(os.environ.get("CATFLOW_DATA") or cache_dir() / "data").expanduser()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """Yield an empty folder that becomes `folder` only once it is whole. Hold a lock around it."""
    scratch = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(scratch, ignore_errors=True)  # what a killed process left
    scratch.mkdir(parents=True)
    try:
        yield scratch
        scratch.replace(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def write_private(path: Path, text: str, mode: int = 0o600) -> None:
    """Write a file that is never open to others, not even for a moment."""
    with replacing(path) as scratch:
        scratch.touch(mode, exist_ok=False)
        scratch.write_text(text)


def filled_once(folder: Path, write: Callable[[Path], object]) -> Path:
    """`folder`, which `write` fills unless this or another process has done so already."""
    if not folder.exists():
        with locked(folder.with_suffix(".lock")):
            if not folder.exists():
                with filling(folder) as scratch:
                    write(scratch)
    return folder


def safe_name(text: str) -> str:
    """A file name for an id or a campaign. If the text had to change, a hash keeps it unique."""
    plain = re.sub(r"[^\w.+-]", "_", text).lstrip(".-")[:60]
    plain = plain.encode()[:180].decode(errors="ignore")  # file systems count bytes
    return plain if plain and plain == text else f"{plain}-{digest(text)[:6]}".lstrip("-")
