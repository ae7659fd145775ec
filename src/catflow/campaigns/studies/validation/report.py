"""Gathering what the report shows."""

from collections.abc import Sequence

from catflow.analysis import report
from catflow.analysis.comparison import Comparison
from catflow.analysis.drawings import Case
from catflow.analysis.pages import Page
from catflow.analysis.report import Chapter
from catflow.analysis.rows import Row
from catflow.analysis.statistics import BREAKDOWNS, FINISHED
from catflow.campaigns.provenance import periodic_provenance
from catflow.campaigns.store import Store
from catflow.campaigns.studies.validation.geometries import compared, final_system
from catflow.campaigns.studies.validation.summaries import comparisons_of, summary_rows

MAX_TRACES = 6


def report_page(store: Store, names: Sequence[str]) -> Page:
    """The page of these campaigns."""
    campaigns = comparisons_of(store, names)
    rows = summary_rows(store, campaigns, BREAKDOWNS)
    return report.page([_chapter(store, row, campaigns[row.campaign]) for row in rows])


def _chapter(store: Store, row: Row, comparisons: list[Comparison]) -> Chapter:
    worst = []
    for c, initial, results in compared(store, row.campaign, report.worst_of(comparisons)):
        final = final_system(c, initial, results)
        other = final.reference if c.status == "compared" else None
        worst.append(Case(c, final, initial.positions if other is None else other))
    finished = [c for c in comparisons if c.status in FINISHED]
    traced = [*(case.comparison for case in worst), *finished[:MAX_TRACES]]
    traces = {
        c.id: trace
        for c, _, results in compared(store, row.campaign, traced)
        if (trace := results["relaxation"].trace)
    }
    examples = compared(store, row.campaign, _one_for_each_element(finished))
    documents = [
        document for _, _, results in examples for document in results.values() if document
    ]
    campaign = store.campaign(row.campaign)
    provenance = periodic_provenance(campaign, campaign["recipe"]["validate"]["code"], documents)
    return Chapter(row, comparisons, worst, dict(list(traces.items())[:MAX_TRACES]), provenance)


def _one_for_each_element(finished: list[Comparison]) -> list[Comparison]:
    """A few structures whose results, between them, name every pseudopotential."""
    validated = [c for c in finished if c.dft_energy is not None]
    chosen = {part: c for c in validated for part in (c.adsorbate, *c.elements)}
    return list({c.id: c for c in chosen.values()}.values()) or finished[:1]
