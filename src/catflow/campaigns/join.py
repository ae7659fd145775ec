"""Making each member's comparison from its stored results."""

from collections.abc import Mapping
from typing import Any

from pymongo import UpdateOne

from catflow.analysis.columns import Columns
from catflow.analysis.comparison import COMPARISONS, Comparison
from catflow.campaigns.progress import Keys, Progress
from catflow.campaigns.store import UNSETTLED, Document, Store
from catflow.core.chunks import chunks


def join(store: Store, campaign: str) -> None:
    """Work out anew the comparison of each unsettled member to which anything has happened."""
    members = list(
        store.members.find({"campaign": campaign, **UNSETTLED}, ["keys", "structure", "joined"])
    )
    progress = Progress(store, [member["keys"] for member in members])

    def basis(member: Document) -> list:
        keys = member["keys"]
        return [sum(key in progress.stored for key in keys.values()), progress.failure(keys)]

    for chunk in chunks((m for m in members if basis(m) != m["joined"]), 500):
        results = store.find_results(key for member in chunk for key in member["keys"].values())
        structures = store.find_structures(member["structure"] for member in chunk)
        changes = []
        for member in chunk:
            packed = structures[member["structure"]]
            comparison = _comparison(packed, member["keys"], results, progress)
            values = {"comparison": comparison.model_dump(), "joined": basis(member)}
            # Another process may have settled it, or given it more keys, since it was read.
            as_read = {"_id": member["_id"], "keys": member["keys"], **UNSETTLED}
            changes.append(UpdateOne(as_read, {"$set": values}))
        store.members.bulk_write(changes, ordered=False)


def comparisons(store: Store, campaign: str) -> list[Comparison]:
    """The campaign's comparisons as of the last `join`, in the order of its data set."""
    members = store.members.find({"campaign": campaign}, {"comparison": 1, "index": 1, "_id": 0})
    found: dict[int, Comparison] = {}
    for chunk in chunks(members, 1000):
        parsed = COMPARISONS.validate_python([member["comparison"] for member in chunk])
        found.update(zip((member["index"] for member in chunk), parsed, strict=True))
    return [found[index] for index in sorted(found)]


def columns(store: Store, campaign: str) -> Columns:
    """The same in any order, in far less time and memory."""
    members = store.members.find({"campaign": campaign}, {"comparison": 1, "_id": 0})
    return Columns(member["comparison"] for member in members.batch_size(2000))


def documents(keys: Keys, stored: Mapping[str, Document]) -> dict[str, Any]:
    """A member's document for each role, or None where there is none yet."""
    from catflow.flows.documents import DFTDoc, RelaxationDoc

    def document(found: Document) -> RelaxationDoc | DFTDoc:
        return (RelaxationDoc if found["kind"] == "relaxation" else DFTDoc)(**found)

    return {role: document(stored[key]) if key in stored else None for role, key in keys.items()}


def _comparison(
    structure: str, keys: Keys, stored: Mapping[str, Document], progress: Progress
) -> Comparison:
    from catflow.flows.packing import unpack
    from catflow.flows.pairing import OPTIONAL, compare

    keys = {r: key for r, key in keys.items() if r != OPTIONAL or progress.state(key) != "failed"}
    comparison = compare(unpack(structure), documents(keys, stored))
    if comparison.status == "pending" and (reason := progress.failure(keys)):
        comparison.status, comparison.reason = "failed", reason
    return comparison
