"""What an experiment is."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from matplotlib.figure import Figure


class Outcome(NamedTuple):
    """A table for people, the measurements behind it, and their figure."""

    headers: Sequence[str]
    lines: list[list[str]]
    remark: str
    records: list[dict[str, object]]
    figure: Figure
    is_whole: bool = True  # whether every measurement succeeded


class Experiment(Protocol):
    """A dataclass, whose fields are the recipe's keys."""

    def plan(self) -> str:
        """What would be computed. Whatever could never be computed is an error here."""

    def run(self, folder: Path) -> Outcome:
        """Measure. What it keeps in `folder` is not computed again."""
