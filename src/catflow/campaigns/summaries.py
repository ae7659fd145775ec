"""Campaigns' figures: stored once a campaign is finished, and else worked out when asked for."""

from collections import Counter
from collections.abc import Sequence

from catflow.analysis.comparison import COMPARISONS, Comparison
from catflow.analysis.rows import Row
from catflow.analysis.statistics import VERSION, By, Summary, summarise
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


def summary_rows(
    store: Store, campaigns: dict[str, list[Comparison]], by: Sequence[By] = ()
) -> list[Row]:
    """A table row for each campaign, with at least the breakdowns named in `by`."""
    rows = []
    for name, pairs in campaigns.items():
        stored = store.summaries.find_one(_state(name, pairs))
        summary = Summary(**stored) if stored else summarise(pairs, by)
        campaign = store.campaign(name)
        recipe = campaign["recipe"]
        asked = {key: recipe.get(key) for key in ("paper", "precision")}
        rows.append(Row(name, campaign["dft"], summary, recipe["dataset"], **asked))
    return rows


def store_summary(store: Store, name: str) -> None:
    """Run the summary job in this process, unless the stored summary still holds."""
    pairs = comparisons(store, name)
    if not store.summaries.find_one(state := _state(name, pairs), ["_id"]):
        from catflow.campaigns.engines.local import run_job
        from catflow.flows.summary import SummaryMaker

        job = SummaryMaker().make(COMPARISONS.dump_json(pairs).decode())
        summary = run_job(store, name, job)
        document = state | {"schema_version": SCHEMA_VERSION, **summary.model_dump()}
        store.summaries.replace_one({"_id": name}, document, upsert=True)


def _state(name: str, pairs: Sequence[Comparison]) -> Document:
    """Results are only ever added, so a comparison cannot change without changing these counts."""
    kinds = Counter((c.status, c.relaxation_status or "", c.ml_delta_e is None) for c in pairs)
    return {"_id": name, "comparisons": digest(VERSION, sorted(kinds.items()))}
