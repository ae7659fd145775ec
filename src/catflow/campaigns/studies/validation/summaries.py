"""Campaigns' figures: stored once a campaign is finished, and else worked out when asked for."""

from collections import Counter
from collections.abc import Sequence
from typing import cast

from catflow.analysis import tables
from catflow.analysis.columns import Columns
from catflow.analysis.comparison import COMPARISONS, Comparison
from catflow.analysis.paired import against_the_first
from catflow.analysis.rows import Row
from catflow.analysis.statistics import VERSION, By, Summary, summarise
from catflow.campaigns.store import Document, Store
from catflow.campaigns.studies.interface import View
from catflow.core.chunks import chunks
from catflow.core.errors import InputError
from catflow.core.formats import SCHEMA_VERSION
from catflow.core.hashing import digest


def table(store: Store, names: Sequence[str], style: str, view: View) -> str:
    """The table that `view` asks for."""
    if view.per_structure:
        return tables.structure_table(comparisons_of(store, names), style)
    if view.paired:
        baseline, others = against_the_first(comparisons_of(store, names))
        if not any(other.n for other in others.values()):
            raise InputError(f"no validated structure of {baseline!r} has a counterpart")
        return tables.paired_table(baseline, others, style)
    by = [cast(By, view.by)] if view.by else []
    rows = [_row(store, name, _columns(store, name), by) for name in names]
    if by:
        return tables.breakdown_table(rows, by[0], style)
    return tables.summary_table(rows, style, view.full)


def comparisons_of(store: Store, names: Sequence[str]) -> dict[str, list[Comparison]]:
    """Each campaign's comparisons, in the order of its data set."""
    return {name: _comparisons(store, name) for name in names}


def summary_rows(
    store: Store, campaigns: dict[str, list[Comparison]], by: Sequence[By] = ()
) -> list[Row]:
    """The rows of comparisons that have been read already."""
    return [_row(store, name, Columns(own), by) for name, own in campaigns.items()]


def store_summary(store: Store, name: str) -> None:
    """Run the summary job in this process, unless the stored summary still holds."""
    every = _columns(store, name)
    if not store.summaries.find_one(state := _state(name, every), ["_id"]):
        from catflow.campaigns.engines.local import run_job
        from catflow.flows.summary import SummaryMaker

        job = SummaryMaker().make(COMPARISONS.dump_json(every.comparisons()).decode())
        summary = run_job(store, name, job)
        document = state | {"schema_version": SCHEMA_VERSION, **summary.model_dump()}
        store.summaries.replace_one({"_id": name}, document, upsert=True)


def _comparisons(store: Store, name: str) -> list[Comparison]:
    """Parsed as they arrive, which takes far less memory than `members.outcomes` would."""
    members = store.members.find({"campaign": name}, {"comparison": 1, "index": 1, "_id": 0})
    found: dict[int, Comparison] = {}
    for chunk in chunks(members, 1000):
        parsed = COMPARISONS.validate_python([member["comparison"] for member in chunk])
        found.update(zip((member["index"] for member in chunk), parsed, strict=True))
    return [found[index] for index in sorted(found)]


def _columns(store: Store, name: str) -> Columns:
    """The same in any order, in less time and memory still."""
    members = store.members.find({"campaign": name}, {"comparison": 1, "_id": 0})
    return Columns(member["comparison"] for member in members.batch_size(2000))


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
