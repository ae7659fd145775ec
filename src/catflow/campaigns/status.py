"""Where campaigns stand. It needs neither jobflow nor JAX, so it answers quickly."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from tabulate import tabulate

from catflow.analysis.comparison import Comparison
from catflow.analysis.statistics import summarise
from catflow.analysis.tables import Row
from catflow.campaigns import attempts
from catflow.campaigns.collect import collect, comparisons, join
from catflow.campaigns.store import Store
from catflow.flows.pairing import STAGES

STATES = ("done", "submitted", "waiting", "failed", "skipped")


def current_comparisons(store: Store, names: Sequence[str]) -> dict[str, list[Comparison]]:
    """Collect, and return the comparisons of the named campaigns, or of all."""
    names = store.campaign_names(names)
    collect(store)
    for name in names:
        join(store, name)
    return {name: comparisons(store, name) for name in names}


def summary_rows(store: Store, campaigns: dict[str, list[Comparison]]) -> list[Row]:
    """A table row for each campaign."""
    return [
        Row(name, store.campaign(name)["recipe"]["qe"]["preset"], summarise(pairs))
        for name, pairs in campaigns.items()
    ]


def describe(store: Store, name: str, pairs: list[Comparison]) -> str:
    """Counts for each stage, and the failures grouped by cause."""
    counts = _stage_counts(store, name)
    rows = [[title, *(counts[role, state] for state in STATES)] for role, title in STAGES.items()]
    finished = sum(pair.status != "pending" for pair in pairs)
    lines = [
        f"{name}: {finished} of {len(pairs)} structures finished",
        tabulate(rows, ["stage", *STATES]),
    ]
    by_reason = defaultdict(list)
    for pair in pairs:
        if pair.reason:
            by_reason[pair.reason].append(pair.id)
    for reason, ids in sorted(by_reason.items(), key=lambda group: -len(group[1])):
        count = len(ids)
        lines.append(f"{count} failed in {reason} ({', '.join(ids[:3])}{', ...' * (count > 3)})")
    if left_out := store.campaign(name)["left_out"]:
        lines.append(f"{left_out} left out, as the potential was trained on them")
    return "\n".join(lines)


def _stage_counts(store: Store, name: str) -> Counter[tuple[str, str]]:
    members = list(store.members.find({"campaign": name}, ["keys", "comparison.status"]))
    stored = store.find_results((key for m in members for key in m["keys"].values()), ["status"])
    running, failures = attempts.running(store), attempts.failures(store)

    def state(key: str, is_given_up: bool) -> str:
        if key in stored:
            return "failed" if stored[key]["status"] == "failed" else "done"
        if key in running:
            return "submitted"
        if key in failures and failures[key].permanent:
            return "failed"
        return "skipped" if is_given_up else "waiting"

    return Counter(
        (role, state(key, member["comparison"]["status"] == "failed"))
        for member in members
        for role, key in member["keys"].items()
    )
