"""Attempts: which job is computing a key, and how earlier tries ended.

An attempt is `running`, then `done`, `failed`, or `lost` if it never got its turn, was cancelled,
or its local process died. Only failed attempts count against a key, until they are `forgiven`.
It stays `open` until its job's output has been read or its key is tried again, so that a job
which was given up too early still counts. The attempts of one flow share a submission.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NamedTuple

from pymongo.errors import BulkWriteError, PyMongoError

from catflow.campaigns.store import UNSETTLED, Document, Store, among
from catflow.core.formats import SCHEMA_VERSION
from catflow.core.liveness import repeating, this_process

if TYPE_CHECKING:
    from catflow.flows.tasks import Task

MAX_ATTEMPTS = 3
HEARTBEAT_SECONDS = 30


class Failures(NamedTuple):
    """The failed attempts at one key."""

    attempts: int
    reason: str  # of the last
    permanent: bool


@contextmanager
def claimed(
    store: Store, campaign: str, flow: str, tasks: Sequence["Task"], engine: Document
) -> Iterator[bool]:
    """Take on all the tasks' keys or, if any is taken or stored, none. Yield whether it did.

    Inside, nobody takes it amiss that the engine does not know the jobs yet.
    """
    shared = {"campaign": campaign, "created": datetime.now(UTC), "schema_version": SCHEMA_VERSION}
    store.submissions.insert_one(
        {"_id": flow, "engine": engine, "process": this_process(), **shared}
    )

    def beat() -> None:
        with suppress(PyMongoError):
            store.submissions.update_one({"_id": flow}, {"$currentDate": {"heartbeat": True}})

    try:
        with repeating(HEARTBEAT_SECONDS, beat):
            yield _claim(store, tasks, shared | {"flow": flow, "state": "running", "open": True})
    finally:
        store.submissions.update_one({"_id": flow}, {"$unset": {"process": True}})


def _claim(store: Store, tasks: Sequence["Task"], shared: Document) -> bool:
    keys = [key for task in tasks for key in task.outputs]
    documents = (
        {"key": key, "job": t.job.uuid, "parent": t.parent, "core_hours": t.core_hours, **shared}
        for t in tasks
        for key in t.outputs
    )
    try:
        store.attempts.insert_many(documents)
        is_ours = not store.statuses(keys)  # another process may have been quick
    except BulkWriteError:
        is_ours = False
    if is_ours:
        earlier = {"key": {"$in": keys}, "flow": {"$ne": shared["flow"]}}
        store.attempts.update_many(earlier, {"$unset": {"open": True}})
    else:
        store.attempts.delete_many({"key": {"$in": keys}, "flow": shared["flow"]})
    return is_ours


def close(store: Store, jobs: Iterable[str], state: str, **details: object) -> None:
    """End the running attempts of jobs that have given no output."""
    for chunk in among(jobs):
        store.attempts.update_many(
            {"job": chunk, "state": "running"}, {"$set": {"state": state, **details}}
        )


def mark_started(store: Store, jobs: Iterable[str]) -> None:
    """Note that these jobs have left the queue."""
    for chunk in among(jobs):
        store.attempts.update_many({"job": chunk}, {"$set": {"started": True}})


def hand_over(store: Store, campaign: str, heir: str) -> int:
    """Give `heir` those of the campaign's running jobs that it needs too, and count them."""
    members = store.members.find({"campaign": heir, **UNSETTLED}, ["keys"])
    own = {"campaign": campaign, "state": "running"}
    jobs = {
        job
        for chunk in among(key for member in members for key in member["keys"].values())
        for job in store.attempts.distinct("job", own | {"key": chunk})
    }
    for chunk in among(jobs):
        store.attempts.update_many({"job": chunk}, {"$set": {"campaign": heir}})
    return len(jobs)


def running(store: Store, keys: Iterable[str] | None = None) -> dict[str, bool]:
    """The keys that some job has taken on, each with whether that job has started."""
    found = _find(store, "running", keys, ["key", "started"])
    return {attempt["key"]: "started" in attempt for attempt in found}


def failures(store: Store, keys: Iterable[str] | None = None) -> dict[str, Failures]:
    """The history of each key that has failed."""
    by_key = defaultdict(list)
    found = _find(store, "failed", keys, ["key", "created", "reason", "transient"])
    for attempt in sorted(found, key=lambda attempt: attempt["created"]):
        by_key[attempt["key"]].append(attempt)
    return {
        key: Failures(
            len(tries),
            tries[-1]["reason"],
            len(tries) >= MAX_ATTEMPTS or not tries[-1]["transient"],
        )
        for key, tries in by_key.items()
    }


def forgive(store: Store, keys: Iterable[str]) -> None:
    """Let these keys be tried afresh."""
    for chunk in among(keys):
        store.attempts.update_many(
            {"state": "failed", "key": chunk}, {"$set": {"state": "forgiven"}}
        )


def _find(
    store: Store, state: str, keys: Iterable[str] | None, fields: list[str]
) -> Iterator[Document]:
    for which in [{}] if keys is None else ({"key": chunk} for chunk in among(keys)):
        yield from store.attempts.find({"state": state, **which}, fields)
