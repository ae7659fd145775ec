"""Campaigns' figures as text, JSON, CSV, Markdown and LaTeX."""

import csv
import io
import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from tabulate import tabulate

from catflow.analysis.comparison import Comparison
from catflow.analysis.statistics import MARGIN, Figures, Summary

ROUGH_BELOW = 30  # pairs; with fewer, a bootstrap interval is too narrow
STYLES = {"text": "simple", "md": "pipe", "latex": "latex_booktabs"}
LATEX = {"Δ": r"$\Delta$", "Å": r"\AA{}", "≤": r"$\leq$"}
HEADERS = (
    "campaign",
    "DFT",
    "pairs",
    "n",
    "failed",
    "mean ΔE (eV)",
    "95 % interval",
    f"≤ +{MARGIN} eV",
    "RMSD (Å)",
    "median steps",
    "DFT fmax (eV/Å)",
)


class Row(NamedTuple):
    """One campaign."""

    campaign: str
    dft: str  # the preset, and whether it was changed
    summary: Summary


def summary_table(rows: Sequence[Row], style: str = "text") -> str:
    """Each campaign's figures for all pairs and for the anomaly-free ones."""
    if style in ("json", "csv"):
        return _data([_record(row) for row in rows], style)
    lines = []
    for campaign, dft, summary in rows:
        lines.append([campaign, dft, "all", *_cells(summary, str(summary.n_failed))])
        lines.append(["", "", "anomaly-free", *_cells(summary.anomaly_free, "")])
    notes = [note for row in rows for note in _notes(row)]
    if any(
        1 < figures.n < ROUGH_BELOW for r in rows for figures in (r.summary, r.summary.anomaly_free)
    ):
        notes.append(f"An interval from fewer than {ROUGH_BELOW} pairs is rough.")
    return _page(HEADERS, lines, notes, style, text_columns=3)


def structure_table(campaigns: dict[str, list[Comparison]], style: str = "text") -> str:
    """One line for each structure."""
    records = [
        {"campaign": name, **comparison.model_dump(), "anomalies": " ".join(comparison.anomalies)}
        for name, comparisons in campaigns.items()
        for comparison in comparisons
    ]
    if style in ("json", "csv"):
        return _data(records, style)
    numbers = {"delta_e": "+.3f", "rmsd": ".3f", "steps": "d", "dft_fmax": ".2f"}
    lines = [
        [r["campaign"], r["id"], r["reason"] or r["anomalies"] or r["status"]]
        + [_number(r[name], form) for name, form in numbers.items()]
        for r in records
    ]
    headers = ("campaign", "structure", "outcome", "ΔE (eV)", "RMSD (Å)", "steps", HEADERS[-1])
    return _page(headers, lines, [], style, text_columns=3)


def _record(row: Row) -> dict[str, Any]:
    figures = row.summary.model_dump()
    clean = {f"anomaly_free_{name}": value for name, value in figures.pop("anomaly_free").items()}
    return {"campaign": row.campaign, "dft": row.dft, **figures, **clean}


def _cells(figures: Figures, failed: str) -> list[str]:
    return [
        str(figures.n),
        failed,
        _number(figures.mean_delta_e, "+.3f"),
        "-" if figures.ci_low is None else f"{figures.ci_low:+.3f} to {figures.ci_high:+.3f}",
        _number(figures.share_within_or_lower, ".0%"),
        _number(figures.mean_rmsd, ".3f"),
        _number(figures.median_steps, "g"),
        _number(figures.median_dft_fmax, ".2f"),
    ]


def _notes(row: Row) -> list[str]:
    counts = {
        "not finished yet": row.summary.n_pending,
        "without a reference, so only in steps and DFT fmax": row.summary.n_no_reference,
        "stopped at the step limit, and counted": row.summary.n_max_steps,
    }
    return [f"{row.campaign}: {count} {what}." for what, count in counts.items() if count]


def _number(value: Any, form: str) -> str:
    return "-" if value is None else format(value, form)


def _data(records: list[dict[str, Any]], style: str) -> str:
    if style == "json":
        return json.dumps(records, indent=1, ensure_ascii=False)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows(records[:1])
    writer.writerows([_inert(value) for value in record.values()] for record in records)
    return text.getvalue().rstrip("\n")


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+@-]", value) else value


def _page(
    headers: Sequence[str], lines: list[list[str]], notes: list[str], style: str, text_columns: int
) -> str:
    def escaped(text: str) -> str:
        text = " ".join(text.split())
        return re.sub(r"([\\`*_|<>&\[\]$])", r"\\\1", text) if style == "md" else text

    table = tabulate(
        [[escaped(cell) for cell in line] for line in lines],
        headers,
        tablefmt=STYLES[style],
        disable_numparse=True,
        colglobalalign="right",
        colalign=["left"] * text_columns,
    )
    if style == "latex":
        table = re.sub("|".join(LATEX), lambda found: LATEX[found[0]], table)
    comment = "% " if style == "latex" else ""
    footer = "\n".join(comment + escaped(note) for note in notes)
    return f"{table}\n\n{footer}".rstrip()
