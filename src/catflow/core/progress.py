"""Progress bars, drawn on standard error when that is a terminal."""

from typing import Any

from tqdm import tqdm

_QUIET: dict[str, Any] = {"delay": 1, "disable": None, "leave": False}


def progress_bar(description: str, total: int | None, unit: str) -> tqdm:
    """A bar that appears only once the work has lasted a second."""
    return tqdm(desc=description, total=total, unit=f" {unit}", **_QUIET)


def byte_bar(description: str, total: int, done: int = 0) -> tqdm:
    """The same for bytes, of which `done` are from an earlier attempt."""
    return tqdm(desc=description, total=total, initial=done, unit="B", unit_scale=True, **_QUIET)
