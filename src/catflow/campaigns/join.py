"""Making each member's outcome from its stored results."""

from pymongo import UpdateOne

from catflow.campaigns.members import FIELDS, with_results
from catflow.campaigns.progress import Progress
from catflow.campaigns.store import UNSETTLED, Document, Store
from catflow.campaigns.studies.interface import study_of
from catflow.core.chunks import chunks
from catflow.flows.stages import STAGES


def join(store: Store, campaign: str) -> None:
    """Work out anew the outcome of each unsettled member to which anything has happened."""
    documents = list(store.members.find({"campaign": campaign, **UNSETTLED}, [*FIELDS, "joined"]))
    progress, study = Progress(store, [d["keys"] for d in documents]), study_of(store, campaign)

    def basis(document: Document) -> list:
        keys = document["keys"]
        return [sum(key in progress.stored for key in keys.values()), progress.failure(keys)]

    for chunk in chunks((d for d in documents if basis(d) != d["joined"]), 500):
        changes = []
        for document, (member, results) in zip(chunk, with_results(store, chunk), strict=True):
            for role, key in member.keys.items():
                if STAGES[role].is_optional and progress.state(key) == "failed":
                    del results[role]
            outcome = study.outcome(member, results)
            if outcome["status"] == "pending" and (reason := progress.failure(member.keys)):
                outcome |= {"status": "failed", "reason": reason}
            values = {"comparison": outcome, "joined": basis(document)}
            # Another process may have settled it, or given it more keys, since it was read.
            as_read = {"_id": document["_id"], "keys": member.keys, **UNSETTLED}
            changes.append(UpdateOne(as_read, {"$set": values}))
        store.members.bulk_write(changes, ordered=False)
