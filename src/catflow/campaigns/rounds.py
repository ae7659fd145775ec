"""Validation to a precision: DFT is held back, and released to a few structures at a time."""

import logging
from typing import Any

import numpy as np

from catflow.analysis.precision import sample_needed
from catflow.campaigns.store import Document, Store, among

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
    held = {"campaign": name, "held": {"$exists": True}}
    if not store.members.find_one(held, ["_id"]):
        return 0
    fields = ["rank", "held.keys.reference", "keys.predicted"]
    fields += [f"comparison.{field}" for field in ("status", "delta_e", "ml_delta_e")]
    members = sorted(store.members.find({"campaign": name}, fields), key=lambda m: m["rank"])
    if any(member["comparison"]["status"] == "pending" for member in members):
        return 0
    chosen = [m for m in members if "held" in m and m["comparison"]["status"] == "not_validated"]
    chosen = [member for member in chosen if "reference" in member["held"]["keys"]]
    chosen = chosen[: _more_wanted(name, members, store.campaign(name)["recipe"])]
    for chunk in among(member["_id"] for member in chosen):
        store.members.update_many(held | {"_id": chunk}, RELEASE)
    if chosen:
        log.info("%s: validating %d more structures", name, len(chosen))
    return len(chosen)


def _more_wanted(name: str, members: list[Document], recipe: Document) -> int:
    validated = [m["comparison"] for m in members if "predicted" in m["keys"]]
    pairs = [comparison for comparison in validated if comparison["status"] == "compared"]
    if 2 * len(pairs) < len(validated):
        log.warning("%s: most validations have failed, so no more are started", name)
        return 0

    def column(comparisons: Any, field: str) -> np.ndarray:
        return np.array([comparison.get(field) for comparison in comparisons], float)

    every = (m["comparison"] for m in members if m["comparison"]["status"] != "failed")
    values = column(pairs, "delta_e"), column(pairs, "ml_delta_e"), column(every, "ml_delta_e")
    wanted = sample_needed(*values, recipe["precision"]) - len(pairs)
    return max(0, min(wanted, (recipe["budget"] or len(members)) - len(validated)))
