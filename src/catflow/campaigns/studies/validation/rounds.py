"""Validation to a precision: DFT is held back, and released to a few structures at a time."""

import logging
from typing import Any

import numpy as np

from catflow.analysis.precision import sample_needed
from catflow.campaigns.store import Document, Store

log = logging.getLogger(__name__)


def next_round(store: Store, name: str) -> list[str]:
    """The next structures in the seed's order, as many as the precision still takes."""
    fields = ["id", "rank", "held.keys.reference", "keys.predicted"]
    fields += [f"comparison.{field}" for field in ("status", "delta_e", "ml_delta_e")]
    members = sorted(store.members.find({"campaign": name}, fields), key=lambda m: m["rank"])
    if any(member["comparison"]["status"] == "pending" for member in members):
        return []  # another process has just begun a round
    chosen = [m for m in members if "held" in m and m["comparison"]["status"] == "not_validated"]
    ids = [member["id"] for member in chosen if "reference" in member["held"]["keys"]]
    return ids[: _more_wanted(name, members, store.campaign(name)["recipe"])]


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
