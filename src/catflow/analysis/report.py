"""The report of `relax_and_validate`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from catflow.analysis import tables
from catflow.analysis.columns import Columns
from catflow.analysis.comparison import Comparison
from catflow.analysis.drawings import Case, drawing
from catflow.analysis.figures import Plot, Trace, campaign_plots, overview
from catflow.analysis.formats import Table
from catflow.analysis.pages import Page, render_page
from catflow.analysis.paired import against_the_first
from catflow.analysis.rows import Row, verdict
from catflow.analysis.statistics import BREAKDOWNS, MARGIN, VALIDATED
from catflow.core.paths import safe_name

WORST = 3  # structures drawn for each campaign
MAX_CAUSES, EXAMPLES = 30, 5


class Chapter(NamedTuple):
    """All that the report shows of one campaign."""

    row: Row
    comparisons: Sequence[Comparison]
    worst: Sequence[Case]
    traces: Mapping[str, Trace]
    provenance: Mapping[str, Mapping[str, str]]  # settings, versions and checksums, by title


class Plots(NamedTuple):
    """The first has the campaigns side by side, and the others are by campaign."""

    overview: list[Plot]
    figures: dict[str, list[Plot]]
    worst: dict[str, list[Plot]]


def worst_of(comparisons: Sequence[Comparison]) -> list[Comparison]:
    """The pairs of highest ΔE; without any pairs, the structures with the largest DFT forces."""
    validated = Columns(comparisons).with_status(*VALIDATED)
    pairs = validated.with_status("compared")
    chosen, field = (pairs, "delta_e") if len(pairs) else (validated, "dft_fmax")
    return chosen.where((-chosen[field]).argsort(kind="stable")[:WORST]).comparisons()


def page(chapters: Sequence[Chapter]) -> Page:
    """Call it within `figures.style()`."""
    rows, plots = [chapter.row for chapter in chapters], _draw(chapters)
    campaigns = {chapter.row.campaign: chapter.comparisons for chapter in chapters}
    breakdowns = {f"By {by}": tables.group_table(rows, by) for by in BREAKDOWNS}
    html = render_page(
        "report.html",
        {chapter.row.campaign: chapter.provenance for chapter in chapters},
        chapters=chapters,
        plots=plots,
        margin=MARGIN,
        verdict=verdict,
        tables={"Summary": tables.main_table(rows)} | _paired(campaigns),
        folded=tables.detail_tables(rows) | breakdowns | _outliers(rows),
        failures=_failures(campaigns),
        structures=_structures(campaigns),
    )
    named = {plot.name: plot for plot in plots.overview}
    for campaign, own in [*plots.figures.items(), *plots.worst.items()]:
        named |= {f"{safe_name(campaign)}-{plot.name}": plot for plot in own}
    return Page(html, named)


def _draw(chapters: Sequence[Chapter]) -> Plots:
    figures = {
        c.row.campaign: list(campaign_plots(Columns(c.comparisons), c.row.summary, c.traces))
        for c in chapters
    }
    worst = {c.row.campaign: [drawing(c.worst)] for c in chapters if c.worst}
    return Plots(list(overview([c.row for c in chapters])), figures, worst)


def _paired(campaigns: tables.Campaigns) -> dict[str, Table]:
    baseline, others = against_the_first(campaigns)
    matched = {name: paired for name, paired in others.items() if paired.n}
    return {"Pair by pair": tables.change_table(baseline, matched)} if matched else {}


def _outliers(rows: Sequence[Row]) -> dict[str, Table]:
    lines = [
        [row.campaign, outlier.id, f"{outlier.delta_e:+.3f}", f"{outlier.variance_share:.0%}"]
        for row in rows
        for outlier in row.summary.outliers
    ]
    headers = ("campaign", "structure", "ΔE (eV)", "share of the variance")
    return {"Outliers that widen the interval": Table(headers, lines, 2)} if lines else {}


def _failures(campaigns: tables.Campaigns) -> Table:
    by_cause = defaultdict(list)
    for name, comparisons in campaigns.items():
        for c in comparisons:
            if c.status == "failed":
                by_cause[name, c.outcome].append(c.id)
    causes = sorted(by_cause.items(), key=lambda cause: -len(cause[1]))
    lines = [
        [*cause, ", ".join(ids[:EXAMPLES]) + ", …" * (len(ids) > EXAMPLES), str(len(ids))]
        for cause, ids in causes[:MAX_CAUSES]
    ]
    others = sum(len(ids) for _, ids in causes[MAX_CAUSES:])
    notes = [f"{others} failed for other causes; the table of all structures has them."]
    return Table(("campaign", "cause", "structures", "failed"), lines, 3, notes if others else [])


def _structures(campaigns: tables.Campaigns) -> list[dict[str, Any]]:
    """The columns of the sortable table. The page only ever lays out a few of its lines."""
    every = [c for comparisons in campaigns.values() for c in comparisons]
    texts = {
        "campaign": [name for name, own in campaigns.items() for _ in own],
        "structure": [c.id for c in every],
        "adsorbate": [c.adsorbate or "" for c in every],
        "slab": [" ".join(c.elements) for c in every],
        "outcome": [c.outcome for c in every],
    }
    if len(campaigns) == 1:
        del texts["campaign"]
    columns: list[dict[str, Any]] = [{"header": h, "values": v} for h, v in texts.items()]
    numbers = Columns(every)
    for field, (header, form) in tables.structure_columns(campaigns).items():
        digits = 0 if form == "d" else int(form[-2])
        values = [None if v != v else v for v in numbers[field].round(digits).tolist()]
        columns.append({"header": header, "values": values, "digits": digits})
    return columns
