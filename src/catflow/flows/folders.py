"""Where a job keeps the files from which its next try can resume."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

from catflow.core.hashing import digest
from catflow.core.locks import locked_if_free
from catflow.core.paths import runs_dir, safe_name


@contextmanager
def own_folder(name: str, key: str, start: str | None) -> Iterator[Path]:
    """Every try at a key from the same `start`, a hash, gets one folder, unless it is in use."""
    label = f"{safe_name(name)}-{digest(key, start)[:10]}"
    with locked_if_free(runs_dir() / label / ".lock") as is_ours:
        yield runs_dir() / label if is_ours else Path(mkdtemp(prefix=f"{label}-", dir=runs_dir()))
