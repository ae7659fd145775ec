"""What long commands say on the way. Bars are drawn only if standard error is a terminal."""

import logging
from functools import cache
from typing import Any

from tqdm import tqdm

_QUIET: dict[str, Any] = {"delay": 1, "disable": None, "leave": False}


def progress_bar(description: str, total: int | None, unit: str) -> tqdm:
    """A bar that appears only once the work has lasted a second."""
    return tqdm(desc=description, total=total, unit=f" {unit}", **_QUIET)


@cache
def warn_once(message: str) -> None:
    """For what a watching command would find at every look."""
    logging.getLogger(__name__).warning(message)


def byte_bar(description: str, total: int, done: int = 0) -> tqdm:
    """The same for bytes, of which `done` are from an earlier attempt."""
    return tqdm(desc=description, total=total, initial=done, unit="B", unit_scale=True, **_QUIET)
