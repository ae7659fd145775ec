"""Copying jobs' outputs into `results`."""

from collections.abc import Iterable, Mapping

from pymongo import UpdateMany
from pymongo.collection import Collection

from catflow.campaigns.store import Document, Store, among
from catflow.core.chunks import chunks
from catflow.flows.documents import DFTDoc, RelaxationDoc


def copy_outputs(store: Store, outputs: Collection, jobs: Mapping[str, bool]) -> set[str]:
    """Store what these jobs have given, and return those that have given anything.

    `jobs` tells of each whether it has a parent.
    """
    # DFT results are checked against the stored relaxation. Sought in this order, no child's
    # output is found without its parent's.
    children = _finished(outputs, (job for job, has_parent in jobs.items() if has_parent))
    others = _finished(outputs, (job for job, has_parent in jobs.items() if not has_parent))
    for chunk in among([*others, *children], 2000):
        dft = {}
        for found in outputs.find({"uuid": chunk}, ["uuid", "output"]):
            if "relaxations" in found["output"]:
                relaxations = found["output"]["relaxations"]
                store.add_results(RelaxationDoc(**r).model_dump() for r in relaxations)
                _record(store, {found["uuid"]: {"state": "done"}})
            else:
                dft[found["uuid"]] = DFTDoc(**found["output"])
        _copy_dft(store, dft)
    return {*others, *children}


def _finished(outputs: Collection, jobs: Iterable[str]) -> list[str]:
    return [job for chunk in among(jobs) for job in outputs.distinct("uuid", {"uuid": chunk})]


def _copy_dft(store: Store, results: Mapping[str, DFTDoc]) -> None:
    keys = filter(None, (result.relaxation_key for result in results.values()))
    relaxations = store.find_results(keys, ["geometry_hash"])
    endings = {job: _ending(result, relaxations) for job, result in results.items()}
    store.add_results(
        results[job].model_dump() for job, ending in endings.items() if ending["state"] == "done"
    )
    _record(store, endings)


def _ending(result: DFTDoc, relaxations: Mapping[str, Document]) -> Document:
    # Its key names the relaxation's inputs. If another run of those was stored first and ended
    # elsewhere, this result says nothing about the geometry that the key now stands for.
    own = relaxations.get(result.relaxation_key or "", {}).get("geometry_hash")
    if result.relaxation_key and own != result.geometry_hash:
        return {"state": "lost"}
    if result.status == "failed":
        return {"state": "failed"} | result.model_dump(
            include={"reason", "transient", "corrections", "run"}
        )
    return {"state": "done"}


def _record(store: Store, endings: Mapping[str, Document]) -> None:
    changes = (
        UpdateMany({"job": job, "open": True}, {"$set": ending, "$unset": {"open": True}})
        for job, ending in endings.items()
    )
    for chunk in chunks(changes, 2000):
        store.attempts.bulk_write(chunk, ordered=False)
