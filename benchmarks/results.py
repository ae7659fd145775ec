"""`catflow table` and `report` on a campaign of very many simulated pairs, in a real database.

python benchmarks/results.py [PAIRS]
"""

import os
import sys
import time
from dataclasses import asdict, replace
from datetime import UTC, datetime
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil
from ase.data import chemical_symbols
from processes import command, measure

from catflow.analysis.comparison import Comparison
from catflow.campaigns.store import Store, open_store
from catflow.campaigns.studies.interface import DEFAULT_STUDY
from catflow.campaigns.studies.validation.recipe import load_recipe
from catflow.campaigns.studies.validation.summaries import store_summary
from catflow.core.chunks import chunks
from catflow.core.hashing import digest
from catflow.datasets.listing import list_starts
from catflow.flows.documents import DFTDoc, RelaxationDoc, SystemDoc
from catflow.flows.packing import pack
from catflow.flows.pairing import compare, failed
from catflow.structures.anomalies import ANOMALIES
from catflow.structures.system import System

ADSORBATES = [f"C{c}H{h}O{o}" for c in (2, 3, 4) for h in range(2, 11) for o in (2, 3, 4)]
ELEMENTS = chemical_symbols[19:36] + chemical_symbols[37:54] + chemical_symbols[62:83]
REASON = "the SCF did not converge"


def documents(system: System) -> dict[str, Any]:
    """Made-up results by role, for a relaxation that ends where it began."""
    relaxation = RelaxationDoc(
        key=digest("relaxation", system.id),
        status="converged",
        reason=None,
        structure=SystemDoc.of(replace(system, reference=None)),
        geometry_hash=system.geometry_hash,
        steps=20,
        fmax=0.01,
        anomalies=[],
        ml_energy=-10.0,
        potential={"force_field": digest("network")},
        protocol="two_stage",
        run={"device": "cpu", "seconds": 0.5},
        trace=[(step, 0.7**step - 10) for step in range(21)],
    )

    def single_point(at: System, energy: float) -> DFTDoc:
        return DFTDoc(
            key=digest(system.id, energy),
            status="converged",
            geometry_hash=at.geometry_hash,
            relaxation_key=None,
            hamiltonian=digest("settings"),
            energy=energy,
            forces=np.full((len(at), 3), 0.1).tolist(),
            parameters={},
            run={"seconds": 100.0},
        )

    predicted, reference = single_point(system, -1.0), single_point(system.at(system.reference), -2)
    return {"relaxation": relaxation, "predicted": predicted, "reference": reference}


def example() -> System:
    """The structure that stands for all."""
    return list_starts("mini").systems[-1]


def simulated(pairs: int, failures: int = 0, seed: int = 0) -> list[Comparison]:
    """Comparisons with about the spread and the variety of an OC20 split."""
    rng, system, n = np.random.default_rng(seed), example(), pairs + failures
    template = compare(system, documents(system))
    rmsd = rng.lognormal(-1.4, 0.7, n)
    delta_e = rng.standard_t(4, n) * rmsd - 0.3 * rmsd
    numbers = {
        "delta_e": delta_e,
        "dft_energy": delta_e - 1000,
        "ml_delta_e": 0.9 * delta_e + rng.normal(0, 0.2, n),
        "rmsd": rmsd,
        "adsorbate_rmsd": rmsd * rng.uniform(1, 3, n),
        "mean_distance": rmsd * rng.uniform(0.3, 0.9, n),
        "dft_fmax": rng.lognormal(-1.8, 0.6, n),
        "steps": rng.integers(20, 150, n),
        "ml_seconds": rng.uniform(0.1, 1, n),
        "adsorbate": rng.choice(ADSORBATES, n),
    }
    slabs, flags = rng.choice(ELEMENTS, (n, 2)).tolist(), (rng.random((n, 4)) < 0.04).tolist()
    found = []
    for i, values in enumerate(zip(*(column.tolist() for column in numbers.values()), strict=True)):
        own = dict(zip(numbers, values, strict=True))
        own |= {"id": f"random{i}", "elements": sorted(set(slabs[i]))}
        own["anomalies"] = [
            name for name, is_set in zip(ANOMALIES, flags[i], strict=True) if is_set
        ]
        if i < pairs:
            found.append(template.model_copy(update=own))
        else:
            known = {name: own[name] for name in ("id", "adsorbate", "elements", "steps")}
            relaxed = Comparison(status="pending", relaxation_status="converged", **known)
            found.append(failed(relaxed, "predicted", REASON))
    return found


def store_campaign(store: Store, name: str, comparisons: list[Comparison], **recipe: Any) -> None:
    """Store the comparisons as a campaign's. All members share one structure and its results."""
    system, settings = example(), asdict(load_recipe("relax_and_validate", {"dataset": "mini"}))
    results, structure = documents(system), digest(pack(system))
    about = {"identity": digest(name), "catflow_version": "0", "created": datetime.now(UTC)}
    about |= {"recipe": settings | recipe, "dft": "oc20", "engine": {"name": "local"}}
    store.campaigns.insert_one({"_id": name, "study": DEFAULT_STUDY, **about})
    store.structures.replace_one({"_id": structure}, {"packed": pack(system)}, upsert=True)
    store.add_results(result.model_dump() for result in results.values())
    failures = {c.id: digest(name, c.id) for c in comparisons if c.status == "failed"}
    store.add_results({"key": k, "status": "failed", "reason": REASON} for k in failures.values())

    def member(index: int, c: Comparison) -> dict[str, Any]:
        keys = {role: result.key for role, result in results.items()}
        keys["predicted"] = failures.get(c.id, keys["predicted"])
        about = {"campaign": name, "id": c.id, "index": index, "structure": structure}
        about |= {"study": DEFAULT_STUDY, "atoms": 1, "core_hours": {}, "group": "", "about": None}
        return about | {"keys": keys, "comparison": c.model_dump(), "joined": [3, c.reason]}

    for chunk in chunks(enumerate(comparisons), 5000):
        store.members.insert_many([member(*own) for own in chunk])


def main(pairs: int = 100_000) -> None:
    """Each command finds the database newly started; mongod's time includes that start."""
    with TemporaryDirectory() as home:
        os.environ["CATFLOW_HOME"] = home
        with open_store() as store:
            store_campaign(store, "big", simulated(pairs, pairs // 20))
        _measure_commands("no stored summary")
        with open_store() as store:
            start = time.process_time()
            store_summary(store, "big")
            print(f"storing the summary: {time.process_time() - start:.1f} core-s")
        _measure_commands("stored summary")


def _measure_commands(state: str) -> None:
    for name in ("table", "report"):
        with open_store() as store:
            before = os.times().children_system
            cost = measure(command(name))
            kernel = os.times().children_system - before
            server = psutil.Process(store.database.command("serverStatus")["pid"]).cpu_times()
        others = f"{kernel:.2f} core-s in the kernel, {server.user + server.system:.2f} in mongod"
        print(f"{state:18} {name:7} {cost}; {others}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
