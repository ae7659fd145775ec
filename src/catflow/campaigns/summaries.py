"""Campaigns' figures: stored once a campaign is finished, and else worked out when asked for."""

from collections.abc import Sequence

from catflow.analysis.comparison import Comparison
from catflow.analysis.statistics import Summary, summarise
from catflow.analysis.tables import Row
from catflow.campaigns.collect import collect
from catflow.campaigns.join import comparisons, join
from catflow.campaigns.store import Document, Store
from catflow.core.formats import SCHEMA_VERSION
from catflow.core.hashing import digest


def current_comparisons(store: Store, names: Sequence[str]) -> dict[str, list[Comparison]]:
    """Collect, and return the comparisons of the named campaigns, or of all."""
    names = store.campaign_names(names)
    collect(store)
    for name in names:
        join(store, name)
    return {name: comparisons(store, name) for name in names}


def summary_rows(store: Store, campaigns: dict[str, list[Comparison]]) -> list[Row]:
    """A table row for each campaign."""
    rows = []
    for name, pairs in campaigns.items():
        stored = store.summaries.find_one(_state(name, pairs))
        summary = Summary(**stored) if stored else summarise(pairs)
        rows.append(Row(name, store.campaign(name)["dft"], summary))
    return rows


def store_summary(store: Store, name: str) -> None:
    """Run the summary job in this process, unless the stored summary still holds."""
    from catflow.campaigns.engines.local import run_job
    from catflow.flows.summary import SummaryMaker

    pairs = comparisons(store, name)
    if not store.summaries.find_one(state := _state(name, pairs)):
        summary = run_job(store, name, SummaryMaker().make(pairs))
        document = state | {"schema_version": SCHEMA_VERSION, **summary.model_dump()}
        store.summaries.replace_one({"_id": name}, document, upsert=True)


def _state(name: str, pairs: Sequence[Comparison]) -> Document:
    return {"_id": name, "comparisons": digest([pair.model_dump() for pair in pairs])}
