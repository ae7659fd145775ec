"""Bringing the store up to date with the engines: outputs are kept, and dead jobs retired."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from pymongo.collection import Collection

from catflow.campaigns import attempts
from catflow.campaigns.engines.interface import Engine, Report, reopened
from catflow.campaigns.store import Document, Store, among
from catflow.core.errors import CatflowError
from catflow.core.hashing import digest
from catflow.core.liveness import is_alive
from catflow.core.progress import warn_once

UNSTARTED = ("waiting", "queued")


class Sent(NamedTuple):
    """A job, as its attempts know it."""

    flow: str
    parent: str | None
    is_running: bool
    has_started: bool


def collect(store: Store, campaign: str | None = None) -> None:
    """Copy finished jobs' outputs into `results`, and end the attempts that cannot finish.

    For the `campaign` that is named, also look for late outputs of jobs that were given up.
    """
    which: list[Document] = [{"state": "running"}]
    if campaign is not None:
        which.append({"campaign": campaign, "open": True})
    for engine, jobs, unfinished in _by_engine(store, {"$or": which}):
        running = {job: sent for job, sent in jobs.items() if sent.is_running}
        # Judged before the outputs are read, so that a job that ends in between is not lost.
        parents = {sent.parent for sent in running.values() if sent.parent}
        reports = engine.reports(list(parents.union(running)))
        finished = _copy(store, engine.outputs, jobs)
        left = {j: s for j, s in running.items() if j not in finished and s.flow not in unfinished}
        _retire(store, engine, left, reports)


def cancel(store: Store, campaign: str) -> tuple[int, dict[str, int]]:
    """Stop the campaign's jobs, and keep it from submitting more.

    Return how many were stopped, and how many go on for each other campaign that needs them.
    """
    store.campaigns.update_one({"_id": campaign}, {"$set": {"cancelled": True}})
    collect(store, campaign)
    heirs = store.campaigns.distinct("_id", {"cancelled": False})
    kept = {heir: count for heir in heirs if (count := attempts.hand_over(store, campaign, heir))}
    stopped = 0
    for engine, jobs, _ in _by_engine(store, {"campaign": campaign, "open": True}):
        engine.withdraw(list(jobs))
        attempts.close(store, jobs, "lost")
        stopped += sum(sent.is_running for sent in jobs.values())
    if store.attempts.find_one({"campaign": campaign, "state": "running"}):
        raise CatflowError(f"{campaign}: some jobs run on; cancel it where they were submitted")
    return stopped, kept


def _by_engine(store: Store, which: Document) -> Iterator[tuple[Engine, dict[str, Sent], set[str]]]:
    """Each engine that has such attempts, their jobs, and the flows still being handed to it."""
    by_flow: dict[str, dict[str, Sent]] = defaultdict(dict)
    for a in store.attempts.find(which, ["job", "flow", "parent", "state", "started"]):
        sent = Sent(a["flow"], a["parent"], a["state"] == "running", "started" in a)
        by_flow[a["flow"]][a["job"]] = sent
    groups = defaultdict(list)
    for chunk in among(by_flow):
        for submission in store.submissions.find({"_id": chunk}):
            groups[digest(submission["engine"])].append(submission)
    for submissions in groups.values():
        jobs = {job: sent for s in submissions for job, sent in by_flow[s["_id"]].items()}
        try:
            engine = reopened(store, submissions[0]["engine"])
        except (CatflowError, OSError) as error:
            finished = _copy(store, store.outputs, jobs)  # where `cluster init` has them put
            if count := sum(s.is_running for job, s in jobs.items() if job not in finished):
                warn_once(f"{count} jobs cannot be reached from here: {error}")
            continue
        with engine:
            yield engine, jobs, {s["_id"] for s in submissions if _is_at_work(s, engine)}


def _copy(store: Store, outputs: Collection, jobs: Mapping[str, Sent]) -> set[str]:
    from catflow.campaigns.outputs import copy_outputs

    return copy_outputs(store, outputs, {job: bool(sent.parent) for job, sent in jobs.items()})


def _is_at_work(submission: Document, engine: Engine) -> bool:
    if "process" not in submission:
        return False
    if (alive := is_alive(submission["process"])) is not None:
        return alive
    last = submission.get("heartbeat") or submission["created"]
    age = datetime.now(UTC) - last.replace(tzinfo=UTC)
    return age < timedelta(seconds=engine.handover_seconds)


def _retire(
    store: Store, engine: Engine, jobs: Mapping[str, Sent], reports: Mapping[str, Report]
) -> None:
    """None of `jobs` has an output. End the attempts of those that will never give one."""
    partial = {sent.flow for job, sent in jobs.items() if job not in reports}
    states = {job: report.state for job, report in reports.items()}
    lost, failed = [], defaultdict(list)
    for job, sent in jobs.items():
        state, parent = states.get(job, "stopped"), states.get(sent.parent or "", "stopped")
        is_orphan = state == "waiting" and parent in ("failed", "stopped")
        if state == "stopped" or is_orphan or (state in UNSTARTED and sent.flow in partial):
            lost.append(job)
        elif state in ("failed", "completed"):
            failed[reports[job].reason or "its job gave no output"].append(job)
    for reason, group in failed.items():
        attempts.close(store, group, "failed", reason=reason, transient=True)
    engine.withdraw([job for job in lost if states.get(job) in UNSTARTED])
    attempts.close(store, lost, "lost")
    attempts.mark_started(
        store,
        (j for j, sent in jobs.items() if states.get(j) == "running" and not sent.has_started),
    )
