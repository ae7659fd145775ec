"""`catflow table`, `report` and `export`."""

import gc
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from catflow.cli.options import Campaigns
from catflow.core.errors import InputError

if TYPE_CHECKING:
    from catflow.campaigns.store import Store

log = logging.getLogger(__name__)


def table(
    campaigns: Campaigns = None,
    style: Annotated[Literal["text", "json", "csv", "md", "latex"], Option("--format")] = "text",
    full: Annotated[
        bool, Option("--full", help="Also the lesser figures, other minima, or species.")
    ] = False,
    by: Annotated[
        Literal["adsorbate", "element"] | None, Option(help="Break each campaign down.")
    ] = None,
    paired: Annotated[
        bool, Option("--paired", help="Compare the others with the first, pair by pair.")
    ] = False,
    per_structure: Annotated[
        bool, Option("--per-structure", help="One line for each structure or reaction.")
    ] = False,
) -> None:
    """Print the campaigns' figures, with 95 % intervals."""
    names = campaigns or []
    if sum(map(bool, (full, by, paired, per_structure))) > 1:
        raise InputError("give only one of --full, --by, --paired and --per-structure")
    if paired and len(set(names)) < 2:
        raise InputError("--paired needs two or more campaigns, the baseline first")
    from catflow.campaigns.results import View, tables

    with _reading() as store:
        print(tables(store, names, style, View(full, by, paired, per_structure)))


def report(
    campaigns: Campaigns = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", dir_okay=False, help="By default, in CATFLOW_HOME/reports."),
    ] = None,
    figures: Annotated[
        Literal["pdf", "svg"] | None, Option(help="Also write each figure to a file.")
    ] = None,
) -> None:
    """Write one HTML page that opens offline, and print its path."""
    from catflow.campaigns.results import figure_folder, write_reports

    with _reading() as store:
        paths = write_reports(store, campaigns or [], output, figures)
    for path in paths:
        if figures:
            log.info("The figures are in %s", figure_folder(path))
        print(path)


def export(
    campaigns: Campaigns = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", file_okay=False, help="By default, CATFLOW_HOME/exports."),
    ] = None,
) -> None:
    """Write the figures of each structure or reaction as CSV, and final geometries as extxyz."""
    from catflow.campaigns.results import write_exports

    with _reading() as store:
        for path in write_exports(store, campaigns or [], output):
            print(path)


@contextmanager
def _reading() -> Iterator["Store"]:
    """The store. Comparisons hold no cycles, and searching them for any doubles a table's time."""
    from catflow.campaigns.store import existing_store

    gc.disable()
    try:
        with existing_store() as store:
            yield store
    finally:
        gc.enable()


COMMANDS = (table, report, export)
