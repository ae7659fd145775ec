"""Bringing the store up to date: job outputs become results, and results become comparisons."""

from pymongo import UpdateOne

from catflow.analysis.comparison import Comparison
from catflow.campaigns import attempts
from catflow.campaigns.store import Document, Store, chunks
from catflow.flows.documents import RelaxationDoc, SinglePointDoc, SystemDoc
from catflow.flows.pairing import compare, failed

UNSETTLED = {"comparison.status": {"$in": ["pending", "failed"]}}


def collect(store: Store) -> None:
    """Copy finished jobs' outputs into `results`, and retire the attempts of dead processes."""
    owners = {
        attempt["job"]: attempt["owner"] for attempt in store.attempts.find({"state": "running"})
    }
    # Judged before the outputs are read, so that a job that ends in between is not lost.
    orphans = [job for job, owner in owners.items() if not attempts.is_alive(store, owner)]
    collect_jobs(store, list(owners))
    for chunk in chunks(orphans):
        attempts.close(store, {"job": {"$in": chunk}}, "lost")


def collect_jobs(store: Store, jobs: list[str]) -> None:
    """Copy the outputs of those of these jobs that have one."""
    outputs = [
        found for chunk in chunks(jobs) for found in store.outputs.find({"uuid": {"$in": chunk}})
    ]
    # Relaxations go first, since each single point is checked against the stored one.
    for found in sorted(outputs, key=lambda found: "relaxations" not in found["output"]):
        job, output = {"job": found["uuid"]}, found["output"]
        if "relaxations" in output:
            for relaxation in output["relaxations"]:
                store.add_result(RelaxationDoc(**relaxation).model_dump())
            attempts.close(store, job, "done")
        else:
            _collect_single_point(store, job, SinglePointDoc(**output))


def _collect_single_point(store: Store, job: Document, result: SinglePointDoc) -> None:
    # Its key names the relaxation's inputs. If another run of those was stored first and ended
    # elsewhere, this result says nothing about the geometry that the key now stands for.
    own = {"_id": result.relaxation_key, "geometry_hash": result.geometry_hash}
    if result.relaxation_key and not store.results.find_one(own, ["_id"]):
        attempts.close(store, job, "lost")
    elif result.status == "failed":
        attempts.close(
            store, job, "failed", reason=result.reason, transient=result.transient, run=result.run
        )
    else:
        store.add_result(result.model_dump())
        attempts.close(store, job, "done")


def join(store: Store, campaign: str) -> None:
    """Work out anew the comparison of each member that is not settled."""
    failures = attempts.failures(store)
    for members in chunks(store.members.find({"campaign": campaign, **UNSETTLED}), 500):
        results = store.find_results(key for member in members for key in member["keys"].values())
        changes = []
        for member in members:
            comparison = _comparison(member, results, failures).model_dump()
            if comparison != member["comparison"]:
                changes.append(
                    UpdateOne({"_id": member["_id"]}, {"$set": {"comparison": comparison}})
                )
        if changes:
            store.members.bulk_write(changes)


def comparisons(store: Store, campaign: str) -> list[Comparison]:
    """The campaign's comparisons as of the last `join`, in the order of its data set."""
    members = store.members.find({"campaign": campaign}, ["comparison", "index"])
    return [Comparison(**m["comparison"]) for m in sorted(members, key=lambda m: m["index"])]


def _comparison(
    member: Document, results: dict[str, Document], failures: dict[str, attempts.Failures]
) -> Comparison:
    found = {role: results[key] for role, key in member["keys"].items() if key in results}
    relaxation = RelaxationDoc(**found["relaxation"]) if "relaxation" in found else None
    single_points = [
        SinglePointDoc(**found[r]) if r in found else None for r in ("predicted", "reference")
    ]
    comparison = compare(SystemDoc(**member["structure"]), relaxation, *single_points)
    if comparison.status == "pending":
        for role, key in member["keys"].items():
            if role not in found and key in failures and failures[key].permanent:
                return failed(comparison, role, failures[key].reason)
    return comparison
