"""Gathering what the report shows."""

from collections.abc import Sequence

from catflow.analysis.pages import Page
from catflow.analysis.screening.report import Chapter, page, winners
from catflow.campaigns.provenance import periodic_provenance
from catflow.campaigns.store import Store
from catflow.campaigns.studies.screening.results import finals, stored


def report_page(store: Store, names: Sequence[str]) -> Page:
    """The page of these campaigns."""
    return page([_chapter(store, name) for name in names])


def _chapter(store: Store, name: str) -> Chapter:
    screening = stored(store, name)
    campaign, results = screening.campaign, screening.results
    drawn = [ranking.best.id for ranking in winners(results.rankings) if ranking.best]
    # Between them, these name every pseudopotential.
    examples = {
        element: o.id for o in screening.outcomes for element in o.theory.get("elements", ())
    }
    found = list(finals(store, name, dict.fromkeys([*drawn, *examples.values()])))
    documents = [document for _, own in found for document in own.values() if document]
    provenance = periodic_provenance(campaign, campaign["recipe"]["validate"]["code"], documents)
    return Chapter(results, {system.id: system for system, _ in found}, provenance)
