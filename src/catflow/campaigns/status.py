"""Where a campaign stands. It needs neither jobflow nor JAX, so it answers quickly."""

from collections import Counter, defaultdict
from datetime import UTC, datetime
from typing import get_args

from tabulate import tabulate

from catflow.campaigns.join import join
from catflow.campaigns.progress import Progress, State
from catflow.campaigns.store import HELD, Document, Store
from catflow.campaigns.studies.interface import study_of
from catflow.flows.stages import STAGES

STATES = get_args(State)
MAX_CAUSES = 20


def describe(store: Store, name: str) -> str:
    """Counts for each stage, the failures grouped by cause, and the time left."""
    campaign = store.campaign(name)
    fields = ["id", "keys", "core_hours", "comparison.reason"]
    members = list(store.members.find({"campaign": name}, dict.fromkeys(fields, 1) | {"_id": 0}))
    progress = Progress(store, [member["keys"] for member in members])
    counts = Counter((r, progress.state(key)) for m in members for r, key in m["keys"].items())
    rows = [[s.title, *(counts[role, state] for state in STATES)] for role, s in STAGES.items()]
    rows = [row for row in rows if any(row[1:])]
    unfinished = [member for member in members if not progress.is_finished(member["keys"])]
    lines = [
        f"{name}: {len(members) - len(unfinished)} of {len(members)} structures finished",
        tabulate(rows, ["stage", *STATES]),
        *_failures(members, progress),
    ]
    if campaign["left_out"]:
        lines.append(f"{campaign['left_out']} left out, as the potential was trained on them")
    if not unfinished and store.members.find_one({"campaign": name, **HELD}):
        join(store, name)
        if due := study_of(store, name).next_round(store, name):
            lines.append(f"DFT is due for {len(due)} structures; `catflow advance` submits it.")
    if unfinished:
        lines += _outlook(store, campaign, unfinished, progress)
    return "\n".join(lines)


def _failures(members: list[Document], progress: Progress) -> list[str]:
    by_reason = defaultdict(list)
    for member in members:
        reason = progress.failure(member["keys"])
        if not reason and all(key in progress.stored for key in member["keys"].values()):
            reason = member["comparison"]["reason"]  # if the results could not be paired
        if reason:
            by_reason[reason].append(member["id"])
    groups = sorted(by_reason.items(), key=lambda group: -len(group[1]))
    lines = [
        f"{len(ids)} failed in {reason} ({', '.join(ids[:3])}{', ...' * (len(ids) > 3)})"
        for reason, ids in groups[:MAX_CAUSES]
    ]
    if others := sum(len(ids) for _, ids in groups[MAX_CAUSES:]):
        lines.append(f"{others} failed for other causes: see `catflow table --per-structure`")
    return lines


def _outlook(
    store: Store, campaign: Document, unfinished: list[Document], progress: Progress
) -> list[str]:
    if campaign.get("cancelled"):
        return ["It was cancelled. `catflow advance` with its name takes it up again."]
    lines = []
    if any(key in progress.running for member in unfinished for key in member["keys"].values()):
        left = sum(
            hours
            for member in unfinished
            for role, hours in member["core_hours"].items()
            if member["keys"][role] not in progress.stored
        )
        lines.append(f"Time left: {_time_left(store, campaign['_id'], left)}")
    if missing := sum(len(progress.missing(member["keys"])) for member in unfinished):
        lines.append(f"{missing} results are still to be submitted; `catflow advance` does that.")
    return lines


def _time_left(store: Store, name: str, core_hours: float) -> str:
    """At the pace since the oldest job in flight was submitted, time in the queue included."""
    oldest = store.attempts.find_one({"campaign": name, "state": "running"}, sort=[("created", 1)])
    since = oldest["created"] if oldest else datetime.now(UTC)
    done = {"campaign": name, "state": "done", "created": {"$gte": since}}
    total = {"_id": None, "sum": {"$sum": "$core_hours"}}
    spent = sum(
        found["sum"] for found in store.attempts.aggregate([{"$match": done}, {"$group": total}])
    )
    if not spent:
        return "not known until a DFT job has ended"
    minutes = (datetime.now(UTC) - since.replace(tzinfo=UTC)).total_seconds() / 60
    minutes *= core_hours / spent
    if minutes < 120:
        return f"roughly {max(1, round(minutes))} min"
    return (
        f"roughly {minutes / 60:.0f} h" if minutes < 2880 else f"roughly {minutes / 1440:.0f} days"
    )
