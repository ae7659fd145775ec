"""DFT that is held back, and released to a few members at a time."""

import logging

from catflow.campaigns.store import HELD, Document, Store, among
from catflow.campaigns.studies.interface import study_of

log = logging.getLogger(__name__)

RELEASE: list[Document] = [
    {
        "$set": {
            "keys": {"$mergeObjects": ["$keys", "$held.keys"]},
            "core_hours": "$held.core_hours",
            "comparison.status": "pending",
        }
    },
    {"$unset": "held"},
]


def release(store: Store, name: str) -> int:
    """Give the next round's members their DFT keys, and return how many those are.

    Every process that sees the same finished round chooses the same members.
    """
    held = {"campaign": name, **HELD}
    pending = {"campaign": name, "comparison.status": "pending"}
    if not store.members.find_one(held, ["_id"]) or store.members.find_one(pending, ["_id"]):
        return 0
    chosen = study_of(store, name).next_round(store, name)
    for chunk in among(chosen):
        store.members.update_many(held | {"id": chunk}, RELEASE)
    if chosen:
        log.info("%s: DFT for %d more structures", name, len(chosen))
    return len(chosen)
