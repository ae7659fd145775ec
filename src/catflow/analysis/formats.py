"""Tables as text, Markdown and LaTeX, and records as JSON and CSV. Users' text stays text."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

from tabulate import tabulate

from catflow.core.paths import replacing

Record = dict[str, Any]

FOR_PROGRAMS = ("json", "csv")
STYLES = {"text": "simple", "md": "pipe", "latex": "latex_booktabs"}
# What tabulate leaves. After the `\\` that ends a line, LaTeX would take `[` and `*` as options.
LATEX = {"Δ": r"$\Delta$", "Å": r"\AA{}", "≤": r"$\leq$", "±": r"$\pm$", "−": "$-$"}
LATEX |= {"|": r"\textbar{}", "[": "{[}", "*": "{*}", "→": r"$\rightarrow$"}
FORMULA = re.compile(r"\s*[=+@-]")


class Table(NamedTuple):
    """Cells as people read them. The first `text_columns` are set to the left."""

    headers: Sequence[str]
    lines: list[list[str]]
    text_columns: int
    notes: Sequence[str] = ()


def render(table: Table, style: str) -> str:
    """The table in one of `STYLES`, with its notes below."""

    def escaped(text: str) -> str:
        text = " ".join(text.split())
        return re.sub(r"([\\`*_|<>&\[\]$~])", r"\\\1", text) if style == "md" else text

    body = tabulate(
        [[escaped(cell) for cell in line] for line in table.lines],
        [escaped(header) for header in table.headers],
        tablefmt=STYLES[style],
        disable_numparse=True,
        colglobalalign="right",
        colalign=["left"] * table.text_columns if table.lines else None,
    )
    mark = {"latex": "% ", "md": "- "}.get(style, "")
    footer = "\n".join(mark + escaped(note) for note in table.notes)
    text = f"{body}\n\n{footer}".rstrip()
    return text.translate(str.maketrans(LATEX)) if style == "latex" else text


def render_records(records: Iterable[Record], style: str) -> str:
    """Flat records with the same keys, in one of `FOR_PROGRAMS`."""
    if style == "json":
        return json.dumps(list(records), indent=1, ensure_ascii=False)
    text = io.StringIO()
    write_csv(text, records)
    return text.getvalue().rstrip("\n")


def write_csv(file: IO[str], records: Iterable[Record]) -> None:
    """A header, and a line for each record."""
    writer = csv.writer(file, lineterminator="\n")
    for index, record in enumerate(records):
        if not index:
            writer.writerow(record)
        writer.writerow(map(_inert, record.values()))


def save_csv(path: Path, records: Iterable[Record]) -> None:
    """The file is whole or unchanged."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        write_csv(file, records)


def number(value: float | None, form: str) -> str:
    """A cell."""
    return "-" if value is None else format(value, form)


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value
