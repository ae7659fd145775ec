"""Attempts: who is computing a key, and how earlier tries ended.

An attempt is `running`, then `done`, `failed`, or `lost` if it never got its turn or its
process died. Only failed attempts count against a key, until they are `forgiven`.
"""

import socket
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

import psutil
from pymongo.errors import BulkWriteError

from catflow.campaigns.store import Document, Store, chunks
from catflow.flows.documents import SCHEMA_VERSION

MAX_ATTEMPTS = 3


class Failures(NamedTuple):
    """The failed attempts at one key."""

    attempts: int
    reason: str  # of the last
    permanent: bool


def claim(store: Store, campaign: str, jobs: Mapping[str, str]) -> bool:
    """Take on keys, each with the uuid of its job: all of them or, if any is taken, none."""
    shared = {"campaign": campaign, "owner": _this_process(), "created": datetime.now(UTC)}
    shared |= {"state": "running", "schema_version": SCHEMA_VERSION}
    try:
        store.attempts.insert_many({"key": key, "job": job, **shared} for key, job in jobs.items())
    except BulkWriteError:
        store.attempts.delete_many({"state": "running", "job": {"$in": list(set(jobs.values()))}})
        return False
    return True


def close(store: Store, which: Document, state: str, **details: object) -> None:
    """End the running attempts that match `which`."""
    store.attempts.update_many({**which, "state": "running"}, {"$set": {"state": state, **details}})


def running(store: Store) -> set[str]:
    """The keys that some process has taken on."""
    return {attempt["key"] for attempt in store.attempts.find({"state": "running"}, ["key"])}


def failures(store: Store) -> dict[str, Failures]:
    """The history of each key that has failed."""
    by_key = defaultdict(list)
    for attempt in store.attempts.find({"state": "failed"}).sort("created"):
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
    for chunk in chunks(keys):
        store.attempts.update_many(
            {"state": "failed", "key": {"$in": chunk}}, {"$set": {"state": "forgiven"}}
        )


def is_alive(store: Store, owner: Document) -> bool:
    """Whether the process that took on an attempt may still finish it."""
    if owner["host"] != socket.gethostname():
        return store.is_shared  # only this machine can reach a private server
    try:
        process = psutil.Process(owner["pid"])
        return (
            process.status() != psutil.STATUS_ZOMBIE
            and abs(_since_boot(process) - owner["started"]) < 1
        )
    except psutil.Error:
        return False


def _this_process() -> Document:
    process = psutil.Process()
    return {"host": socket.gethostname(), "pid": process.pid, "started": _since_boot(process)}


def _since_boot(process: psutil.Process) -> float:
    """Tells a process from a later one with its id, even if the clock has been set since."""
    return process.create_time() - psutil.boot_time()
