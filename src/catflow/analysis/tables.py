"""The tables of campaigns, of their breakdowns, of pairs of campaigns and of structures."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from catflow.analysis import cells
from catflow.analysis.cells import Column
from catflow.analysis.comparison import Comparison
from catflow.analysis.formats import FOR_PROGRAMS, Record, Table, number, render, render_records
from catflow.analysis.intervals import ROUGH_BELOW
from catflow.analysis.paired import Paired
from catflow.analysis.rows import Row, flat, notes, record
from catflow.analysis.statistics import By
from catflow.structures.anomalies import ANOMALIES

Campaigns = Mapping[str, Sequence[Comparison]]
Line = tuple[list[str], Any]  # its labels, and its figures


def summary_table(rows: Sequence[Row], style: str = "text", full: bool = False) -> str:
    """Each campaign's figures. For people, the lesser ones only come with `full`."""
    if style in FOR_PROGRAMS:
        return render_records(map(record, rows), style)
    tables = [main_table(rows), *(detail_tables(rows).values() if full else ())]
    return "\n\n".join(render(table, style) for table in tables)


def breakdown_table(rows: Sequence[Row], by: By, style: str = "text") -> str:
    """Each campaign's figures for each adsorbate, or for each element."""
    if style not in FOR_PROGRAMS:
        return render(group_table(rows, by), style)
    records = (
        {"campaign": row.campaign, "split": row.split, by: group.name}
        | flat(group.model_dump(exclude={"name"}))
        for row in rows
        for group in row.summary.breakdowns[by]
    )
    return render_records(records, style)


def paired_table(baseline: str, others: Mapping[str, Paired], style: str = "text") -> str:
    """The other campaigns against the baseline."""
    if style not in FOR_PROGRAMS:
        return render(change_table(baseline, others), style)
    records = (
        {"campaign": name, "baseline": baseline} | flat(paired.model_dump())
        for name, paired in others.items()
    )
    return render_records(records, style)


def structure_table(campaigns: Campaigns, style: str = "text") -> str:
    """One line for each structure."""
    if style in FOR_PROGRAMS:
        return render_records(structure_records(campaigns), style)
    shown = structure_columns(campaigns)
    lines = [
        [name, c.id, c.outcome, *(number(getattr(c, f), form) for f, (_, form) in shown.items())]
        for name, comparisons in campaigns.items()
        for c in comparisons
    ]
    headers = ("campaign", "structure", "outcome", *(header for header, _ in shown.values()))
    return render(Table(headers, lines, 3), style)


def structure_columns(campaigns: Campaigns) -> dict[str, tuple[str, str]]:
    """The header and the format of each field that any structure has."""
    return {
        field: column
        for field, column in cells.STRUCTURE.items()
        if any(getattr(c, field) is not None for own in campaigns.values() for c in own)
    }


def structure_records(campaigns: Campaigns) -> Iterator[Record]:
    """All that is known of each structure, with a flag for each anomaly."""
    for name, comparisons in campaigns.items():
        for c in comparisons:
            lists = {"elements": " ".join(c.elements), "anomalies": " ".join(c.anomalies)}
            flags = {anomaly: anomaly in c.anomalies for anomaly in ANOMALIES}
            yield {"campaign": name, **c.model_dump(), **lists, **flags}


def main_table(rows: Sequence[Row]) -> Table:
    """All pairs, the anomaly-free ones, and what the paper found."""
    columns = (*cells.MAIN, *cells.ML_TIME) if any(map(_is_about_time, rows)) else cells.MAIN
    lines = []
    for row in rows:
        lines += _both([row.campaign, row.split, row.dft], row.summary)
        if row.published:
            lines.append((["", "", "", "published"], row.published))
    remarks = [f"{row.campaign}: {note}" for row in rows for note in notes(row)]
    return _table(("campaign", "split", "DFT", "pairs"), lines, columns, remarks)


def detail_tables(rows: Sequence[Row]) -> dict[str, Table]:
    """The lesser figures, by title."""
    lines = [line for row in rows for line in _both([row.campaign], row.summary)]
    tables = {t: _table(("campaign", "pairs"), lines, own) for t, own in cells.DETAILS.items()}
    if any(row.summary.n_failed and row.summary.n for row in rows):
        energies = tables["Energies"]
        bounds = "In brackets: the share if none, and if all, of the failed pairs belonged to it."
        tables["Energies"] = energies._replace(notes=[*energies.notes, bounds])
    counts = [[row.campaign, *map(str, row.summary.anomalies.values())] for row in rows]
    tables["Anomalies"] = Table(("campaign", *ANOMALIES), counts, 1)
    return {title: t for title, t in tables.items() if len(t.headers) > t.text_columns}


def group_table(rows: Sequence[Row], by: By) -> Table:
    """A breakdown."""
    lines = [
        line
        for row in rows
        for group in row.summary.breakdowns[by]
        for line in _both([row.campaign, group.name], group)
    ]
    return _table(("campaign", by, "pairs"), lines, cells.MAIN)


def change_table(baseline: str, others: Mapping[str, Paired]) -> Table:
    """A comparison of campaigns."""
    lines = [line for name, paired in others.items() for line in _both([name, baseline], paired)]
    remarks = ["A change is the campaign's DFT energy less the baseline's, for one structure."]
    for name, paired in others.items():
        counts = {
            "left out, for want of a counterpart": paired.n_unmatched,
            "have other DFT settings than the baseline, so their change is in ΔE": paired.n_unlike,
        }
        remarks += [f"{name}: {count} {what}." for what, count in counts.items() if count]
    return _table(("campaign", "baseline", "pairs"), lines, cells.PAIRED, remarks)


def _is_about_time(row: Row) -> bool:
    only_relaxed = row.summary.n_not_validated and not row.summary.n_validated
    return bool(only_relaxed or (row.published and row.published.median_ml_seconds))


def _both(labels: list[str], figures: Any) -> list[Line]:
    blank = [""] * len(labels)
    return [([*labels, "all"], figures), ([*blank, "anomaly-free"], figures.anomaly_free)]


def _table(
    labels: Sequence[str], lines: list[Line], columns: Sequence[Column], remarks: Sequence[str] = ()
) -> Table:
    """A column that no line has a figure for is left out."""
    values = [[_cell(column, *line) for line in lines] for column in columns]
    kept = [index for index, column in enumerate(values) if set(column) - {"", "-"}]
    body = [[*own, *(values[index][i] for index in kept)] for i, (own, _) in enumerate(lines)]
    if any("rough" in cell for column in values for cell in column):
        remarks = [*remarks, f"An interval from fewer than {ROUGH_BELOW} pairs is rough."]
    return Table([*labels, *(columns[i].header for i in kept)], body, len(labels), remarks)


def _cell(column: Column, labels: list[str], figures: Any) -> str:
    return "" if labels[-1] == "published" and column is cells.COUNT else column.cell(figures)
