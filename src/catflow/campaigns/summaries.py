"""Campaigns' figures: stored once a campaign is finished, and else worked out when asked for."""

from collections import Counter
from collections.abc import Sequence

from catflow.analysis.columns import Columns
from catflow.analysis.comparison import COMPARISONS, Comparison
from catflow.analysis.rows import Row
from catflow.analysis.statistics import VERSION, By, Summary, summarise
from catflow.campaigns.collect import collect
from catflow.campaigns.join import columns, comparisons, join
from catflow.campaigns.store import Document, Store
from catflow.core.formats import SCHEMA_VERSION
from catflow.core.hashing import digest


def current_rows(store: Store, names: Sequence[str], by: Sequence[By] = ()) -> list[Row]:
    """Collect, and return a table row for each of the named campaigns, or for all.

    The rows have at least the breakdowns named in `by`.
    """
    return [_row(store, name, columns(store, name), by) for name in _joined(store, names)]


def current_comparisons(store: Store, names: Sequence[str]) -> dict[str, list[Comparison]]:
    """Collect, and return the comparisons of the named campaigns, or of all."""
    return {name: comparisons(store, name) for name in _joined(store, names)}


def summary_rows(
    store: Store, campaigns: dict[str, list[Comparison]], by: Sequence[By] = ()
) -> list[Row]:
    """The rows of comparisons that have been read already."""
    return [_row(store, name, Columns(own), by) for name, own in campaigns.items()]


def store_summary(store: Store, name: str) -> None:
    """Run the summary job in this process, unless the stored summary still holds."""
    every = columns(store, name)
    if not store.summaries.find_one(state := _state(name, every), ["_id"]):
        from catflow.campaigns.engines.local import run_job
        from catflow.flows.summary import SummaryMaker

        job = SummaryMaker().make(COMPARISONS.dump_json(every.comparisons()).decode())
        summary = run_job(store, name, job)
        document = state | {"schema_version": SCHEMA_VERSION, **summary.model_dump()}
        store.summaries.replace_one({"_id": name}, document, upsert=True)


def _joined(store: Store, names: Sequence[str]) -> list[str]:
    names = list(dict.fromkeys(store.campaign_names(names)))
    collect(store)
    for name in names:
        join(store, name)
    return names


def _row(store: Store, name: str, every: Columns, by: Sequence[By]) -> Row:
    stored = store.summaries.find_one(_state(name, every))
    summary = Summary(**stored) if stored else summarise(every, by)
    campaign = store.campaign(name)
    asked = {key: campaign["recipe"].get(key) for key in ("dataset", "paper", "precision")}
    return Row(name, campaign["dft"], summary, **asked)


def _state(name: str, every: Columns) -> Document:
    """Results are only ever added, so a comparison cannot change without changing these counts."""
    kinds = Counter(zip(every.raw("status"), every.raw("relaxation_status"), strict=True))
    counts = sorted(kinds.items(), key=str), len(every.known("ml_delta_e"))
    return {"_id": name, "comparisons": digest(VERSION, counts)}
