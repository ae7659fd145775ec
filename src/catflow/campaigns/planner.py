"""The planner: submit only the keys that are neither stored nor able to finish.

That one rule gives resuming, retrying, growing a sample and reuse across campaigns.
"""

import logging
import time
from collections.abc import Container, Mapping
from typing import NamedTuple

from catflow.campaigns import attempts, local
from catflow.campaigns.campaign import Draft, stored_maker
from catflow.campaigns.collect import UNSETTLED, collect, comparisons, join
from catflow.campaigns.store import Document, Store, chunks
from catflow.core import programs
from catflow.core.errors import InputError
from catflow.core.hashing import digest
from catflow.core.progress import progress_bar
from catflow.dft.qe.cost import core_hours
from catflow.dft.qe.inputs import plan_calculation
from catflow.dft.qe.pseudopotentials import pseudopotentials, verify
from catflow.dft.qe.run import ranks
from catflow.flows.documents import SCHEMA_VERSION, RelaxationDoc, SystemDoc
from catflow.flows.relax_and_validate import Keys, RelaxAndValidateMaker
from catflow.flows.summary import SummaryMaker
from catflow.potentials.outside import OutsideModel

log = logging.getLogger(__name__)

FLOW_SIZE = 300  # structures: one ML job, and at most 600 DFT jobs
POLL_SECONDS = 2
PENDING = {"comparison.status": "pending"}


class Estimate(NamedTuple):
    """What a draft would cost."""

    relaxations: int
    single_points: int
    reused: int
    core_hours: float


def missing_keys(
    keys: Keys,
    stored: Mapping[str, Document],
    running: Container[str],
    failures: Mapping[str, attempts.Failures],
) -> list[str]:
    """Those of one member's keys to submit now; none if its comparison can no longer be made."""
    absent = [key for key in keys.values() if key not in stored]
    hopeless = any(key in failures and failures[key].permanent for key in absent)
    if hopeless or stored.get(keys["relaxation"], {}).get("status") == "failed":
        return []
    if keys["relaxation"] in running:  # a flow cannot wait for another flow's job
        absent = [key for key in absent if key != keys.get("predicted")]
    return [key for key in absent if key not in running]


def estimate(store: Store | None, draft: Draft, retry_failed: bool) -> Estimate:
    """Count the work in a draft; without a store, nothing is reused."""
    stored: dict[str, Document] = {}
    failures: dict[str, attempts.Failures] = {}
    if store:
        collect(store)
        stored = store.find_results((k for keys in draft.keys for k in keys.values()), ["status"])
        failures = {} if retry_failed else attempts.failures(store)
    relaxations: set[str] = set()
    costs: dict[str, float] = {}
    for system, keys in zip(draft.systems.values(), draft.keys, strict=True):
        missing = set(missing_keys(keys, stored, (), failures))
        relaxations |= missing & {keys["relaxation"]}
        if single_points := missing - {keys["relaxation"]}:
            cost = core_hours(system, plan_calculation(system, draft.recipe.qe))
            costs |= dict.fromkeys(single_points, cost)
    return Estimate(len(relaxations), len(costs), len(stored), sum(costs.values()))


def check_programs(draft: Draft) -> None:
    """Fail now, before anything is stored, if pw.x or an outside model could not run."""
    programs.require("pw.x")
    ranks()
    rows = {row for system in draft.systems.values() for row in pseudopotentials(system).values()}
    verify(rows, programs.require("sssp"))
    if isinstance(model := draft.maker.relax_maker.networks.force_field, OutsideModel):
        model.load()


def advance(store: Store, name: str, retry_failed: bool = False) -> int:
    """Collect, run one round of what is missing, and summarise. Return how many are pending."""
    collect(store)
    if retry_failed:
        members = store.members.find({"campaign": name, **UNSETTLED}, ["keys"])
        attempts.forgive(store, [key for member in members for key in member["keys"].values()])
    join(store, name)
    pending = list(store.members.find({"campaign": name, **PENDING}, ["keys"]))
    if pending:
        _run_round(store, name, stored_maker(store, name), pending)
        join(store, name)
    remaining = store.members.count_documents({"campaign": name, **PENDING})
    if not remaining:
        _summarise(store, name)
    return remaining


def run_to_end(store: Store, name: str, retry_failed: bool = False) -> None:
    """Advance until every member is compared or has failed."""
    told = False
    while advance(store, name, retry_failed):
        retry_failed = False
        if other := store.attempts.find_one({"state": "running"}):
            if not told:
                log.info("Process %(pid)d on %(host)s has calculations under way", other["owner"])
            told = True
            time.sleep(POLL_SECONDS)


def _wanted(store: Store, members: list[Document]) -> dict[str, int]:
    """The keys to submit, each with the number of times that it has failed."""
    running, failures = attempts.running(store), attempts.failures(store)
    stored = store.find_results((k for m in members for k in m["keys"].values()), ["status"])
    return {
        key: failures[key].attempts if key in failures else 0
        for member in members
        for key in missing_keys(member["keys"], stored, running, failures)
    }


def _run_round(
    store: Store, name: str, maker: RelaxAndValidateMaker, pending: list[Document]
) -> None:
    with progress_bar(name, len(_wanted(store, pending)), "results") as bar:
        for chunk in chunks(pending, FLOW_SIZE):
            members = list(
                store.members.find({"_id": {"$in": [member["_id"] for member in chunk]}})
            )
            wanted = _wanted(store, members)
            stored = store.find_results(member["keys"]["relaxation"] for member in members)
            jobs, outputs = maker.calculations(
                _with_keys(name, maker, members),
                wanted,
                {key: RelaxationDoc(**found) for key, found in stored.items()},
            )
            claims = {key: output.uuid for key, output in outputs.items()}
            if claims and attempts.claim(store, name, claims):
                local.run_jobs(store, name, jobs, claims, bar)


def _with_keys(
    name: str, maker: RelaxAndValidateMaker, members: list[Document]
) -> list[tuple[SystemDoc, Keys]]:
    """The members' structures and keys, provided that jobs would still produce those keys."""
    structures = [SystemDoc(**member["structure"]) for member in members]
    keys = maker.keys([structure.system() for structure in structures])
    if keys != [member["keys"] for member in members]:
        raise InputError(
            f"campaign {name!r} cannot go on, as its potential or catflow's methods have changed; "
            "`catflow run` starts a new one and reuses the results that still hold"
        )
    return list(zip(structures, keys, strict=True))


def _summarise(store: Store, name: str) -> None:
    pairs = comparisons(store, name)
    state = {"_id": name, "comparisons": digest([pair.model_dump() for pair in pairs])}
    if not store.summaries.find_one(state):
        summary = local.run_job(store, name, SummaryMaker().make(pairs))
        document = state | {"schema_version": SCHEMA_VERSION, **summary.model_dump()}
        store.summaries.replace_one({"_id": name}, document, upsert=True)
