"""Gathering what the report shows."""

from collections.abc import Sequence

from catflow.analysis.pages import Page
from catflow.analysis.screening.report import Chapter, page, winners
from catflow.campaigns.provenance import periodic_provenance
from catflow.campaigns.store import Store
from catflow.campaigns.studies.screening.results import finals, stored
from catflow.dft.theory import as_run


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
    if not campaign["recipe"]["cut"]["miller"]:
        del campaign["recipe"]["cut"]
    provenance = periodic_provenance(campaign, campaign["recipe"]["validate"]["code"], documents)
    slabs = dict(line.rsplit(": ", 1) for line in campaign["about"]["slabs"])
    runs = {s.id: as_run(dft.parameters) for s, own in found if (dft := own.get("predicted"))}
    geometries = {system.id: system for system, _ in found}
    return Chapter(results, geometries, {"Structures": slabs | runs} | provenance)
