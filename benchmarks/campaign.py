"""Time the submission of a large campaign, and what follows it, on each engine.

    python benchmarks/campaign.py [--sizes 2500 25000] [--engines jobflow-remote fireworks]

The structures are made up, with OC20's sizes, and stand in for `ood_both`. No job is run: the
outputs are made up too, and put where the engines would put them. Each figure is of a whole
command, start-up included.
"""

import argparse
import os
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
from engines import ENGINES
from processes import command, measure

from catflow.campaigns.mongod import PrivateServer
from catflow.campaigns.store import Store, open_store
from catflow.core.chunks import chunks
from catflow.datasets.shards import write_shards
from catflow.dft.qe.settings import qe_settings
from catflow.flows.documents import DFTDoc, RelaxationDoc, SystemDoc
from catflow.flows.packing import unpack
from catflow.structures import adslabs
from catflow.structures.convert import from_atoms
from catflow.structures.system import System

METALS = (13, 28, 29, 45, 46, 47, 77, 78, 79)
SHAPES = [("2x2", 6), ("3x3", 5), ("3x3", 7), ("3x3", 8), ("3x3", 10), ("3x3", 12), ("3x3", 16)]


def structures(count: int) -> Iterator[System]:
    """Alloy adslabs of 26 to 146 atoms, 80 on average, each with its own cell and reference."""
    rng, bases = np.random.default_rng(0), []
    for cell, layers in SHAPES:
        slab = adslabs.build_slab("Cu", "111", 3.68, cell, layers, layers - 2)
        site = slab.info["sites"]["ontop"] + (0, 0, 2)
        bases.append(from_atoms(adslabs.place(slab, adslabs.adsorbate("CO"), site)))
    for index in range(count):
        base, scale = bases[index % len(bases)], rng.uniform(1, 1.15)
        positions = scale * base.positions + rng.normal(0, 0.05, base.positions.shape)
        moves = rng.normal(0, 0.1, positions.shape) * ~base.fixed[:, None]
        alloy = rng.choice(rng.choice(METALS, 2), len(base))
        yield replace(
            base,
            id=str(index),
            numbers=np.where(base.numbers == 29, alloy, base.numbers),
            cell=scale * base.cell,
            positions=positions.astype(np.float32).astype(float),  # as OC20 has them
            reference=(positions + moves).astype(np.float32).astype(float),
        )


def submit(engine: str) -> str:
    """Code that runs `jf submit`."""
    words = ["submit", "relax_and_validate", "--dataset=ood_both", f"--engine={engine}", "--yes"]
    return f"from jobflow_remote.cli import app; app({words})"


def made_up_outputs(store: Store) -> Iterator[dict]:
    """One for each job, of the size that a real one has."""
    jobs = {attempt["key"]: attempt["job"] for attempt in store.attempts.find()}
    batches: dict[str, list[dict]] = {}
    rng, parameters = np.random.default_rng(0), None
    for member in store.members.find():
        system, keys = (
            unpack(store.structures.find_one(member["structure"])["packed"]),
            member["keys"],
        )
        parameters = parameters or qe_settings().plan(system).parameters
        relaxation = RelaxationDoc(
            **{"key": keys["relaxation"], "status": "converged", "reason": None, "steps": 20},
            **{"fmax": 0.01, "anomalies": [], "ml_energy": 0, "potential": {}, "protocol": ""},
            structure=SystemDoc.of(replace(system, reference=None)),
            geometry_hash=system.geometry_hash,
        )
        if (job := jobs[keys["relaxation"]]) not in batches:
            yield from _batches(batches)
        batches.setdefault(job, []).append(relaxation.model_dump())
        for role, at in (("predicted", system), ("reference", system.at(system.reference))):
            result = DFTDoc(
                **{
                    "key": keys[role],
                    "status": "converged",
                    "hamiltonian": "",
                    "energy": rng.normal(),
                },
                geometry_hash=at.geometry_hash,
                relaxation_key=keys["relaxation"] if role == "predicted" else None,
                forces=rng.normal(size=at.positions.shape).tolist(),
                parameters=parameters,
            )
            yield {"uuid": jobs[keys[role]], "index": 1, "output": result.model_dump()}
    yield from _batches(batches)


def _batches(batches: dict[str, list[dict]]) -> Iterator[dict]:
    while batches:
        job, relaxations = batches.popitem()
        yield {"uuid": job, "index": 1, "output": {"relaxations": relaxations}}


def collections(store: Store) -> list:
    """All but the views."""
    names = store.database.list_collection_names(filter={"type": "collection"})
    return [store.database[name] for name in sorted(names) if not name.startswith("system.")]


def largest_document(store: Store) -> float:
    """In MB."""
    largest = [{"$group": {"_id": None, "size": {"$max": {"$bsonSize": "$$ROOT"}}}}]
    return max(found["size"] for c in collections(store) for found in c.aggregate(largest)) / 1e6


def run(engine: str, size: int, store: Store) -> None:
    """Print a line for each step in the life of a campaign."""

    def timed(step: str, code: str) -> None:
        print(f"{engine:<16}{size:>6}  {step:<28}{measure(code)}", flush=True)

    measure(command("cluster", "init", "--scheduler=shell"))
    timed("jf submit", submit(engine))
    timed("status, all in flight", command("status"))
    for chunk in chunks(made_up_outputs(store), 200):
        store.outputs.insert_many(chunk)
    timed("advance, all at once", command("advance"))
    assert store.results.count_documents({}) == 3 * size
    timed("status, all stored", command("status"))
    counts = [collection.count_documents({}) for collection in collections(store)]
    timed("jf submit again", submit(engine))
    added = sum(collection.count_documents({}) for collection in collections(store)) - sum(counts)
    print(f"It added {added} documents. The largest has {largest_document(store):.1f} MB.")


def main() -> None:
    """Each run has a database of its own."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=[2500, 25_000])
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES)
    options = parser.parse_args()
    os.environ.pop("CATFLOW_MONGO_URI", None)
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            os.environ["CATFLOW_DATA"] = folder
            write_shards(structures(size), Path("shards/ood_both"))
            for engine in options.engines:
                home = f"{folder}/{engine}"
                os.environ |= {"CATFLOW_HOME": home, "JFREMOTE_PROJECTS_FOLDER": home}
                with open_store() as store:
                    try:
                        run(engine, size, store)
                    finally:
                        PrivateServer().unpin()


if __name__ == "__main__":
    main()
