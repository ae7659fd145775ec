"""Copying jobs' outputs into `results`."""

from collections.abc import Iterable, Mapping

from pymongo import UpdateMany
from pymongo.collection import Collection

from catflow.campaigns.store import Document, Store, among
from catflow.core.chunks import chunks
from catflow.flows.documents import DFTDoc, RelaxationDoc
from catflow.flows.molecular_documents import MolecularDoc
from catflow.flows.results import parse_result


def copy_outputs(store: Store, outputs: Collection, jobs: Mapping[str, bool]) -> set[str]:
    """Store what these jobs have given, and return those that have given anything.

    `jobs` tells of each whether it has a parent.
    """
    # A result is checked against its stored parent. Sought in this order, no child's output is
    # found without its parent's.
    children = _finished(outputs, (job for job, has_parent in jobs.items() if has_parent))
    others = _finished(outputs, (job for job, has_parent in jobs.items() if not has_parent))
    for chunk in [*among(others, 2000), *among(children, 2000)]:
        dft = {}
        for found in outputs.find({"uuid": chunk}, ["uuid", "output"]):
            if "relaxations" in found["output"]:
                relaxations = found["output"]["relaxations"]
                store.add_results(RelaxationDoc(**r).model_dump() for r in relaxations)
                _record(store, {found["uuid"]: {"state": "done"}})
            else:
                dft[found["uuid"]] = parse_result(found["output"])
        _copy_dft(store, dft)
    return {*others, *children}


def _finished(outputs: Collection, jobs: Iterable[str]) -> list[str]:
    return [job for chunk in among(jobs) for job in outputs.distinct("uuid", {"uuid": chunk})]


def _copy_dft(store: Store, results: Mapping[str, DFTDoc | MolecularDoc]) -> None:
    origins = [result.origin for result in results.values() if result.origin]
    parents = store.find_results((o[0] for o in origins), list({o[1] for o in origins}))
    endings = {job: _ending(result, parents) for job, result in results.items()}
    store.add_results(
        results[job].model_dump() for job, ending in endings.items() if ending["state"] == "done"
    )
    _record(store, endings)


def _ending(result: DFTDoc | MolecularDoc, parents: Mapping[str, Document]) -> Document:
    # Its key names its parent's inputs. If another run of those was stored first and ended
    # elsewhere, this result says nothing about the geometry or density that the key stands for.
    if result.origin:
        key, field, value = result.origin
        if key not in parents or parents[key].get(field) != value:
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
