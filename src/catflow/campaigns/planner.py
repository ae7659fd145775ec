"""The planner: submit only the keys that are neither stored nor able to finish.

That one rule gives resuming, retrying, growing a sample and reuse across campaigns.
"""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
from uuid import uuid4

from catflow.campaigns import attempts
from catflow.campaigns.campaign import Draft, stored_maker
from catflow.campaigns.collect import collect
from catflow.campaigns.engines.interface import Engine, Order, reopened
from catflow.campaigns.join import join
from catflow.campaigns.progress import Progress
from catflow.campaigns.rounds import release
from catflow.campaigns.store import UNSETTLED, Document, Store
from catflow.campaigns.summaries import store_summary
from catflow.core.errors import InputError
from catflow.core.progress import progress_bar
from catflow.flows.documents import RelaxationDoc
from catflow.flows.packing import unpack
from catflow.flows.relax_and_validate import Member, RelaxAndValidateMaker

log = logging.getLogger(__name__)

# One ML job and its DFT jobs. The engines slow down on larger flows, and the atoms bound the
# size of the ML job's documents.
FLOW_STRUCTURES, FLOW_ATOMS = 300, 30_000
POLL_SECONDS, MAX_POLL_SECONDS = 1, 60


class Estimate(NamedTuple):
    """What a draft would cost. With a precision, the DFT is that of the whole budget."""

    relaxations: int
    ml_jobs: int
    dft_jobs: int
    core_hours: float
    reused: int
    under_way: int


def estimate(store: Store | None, name: str, draft: Draft, retry_failed: bool) -> Estimate:
    """Count the work in a draft; without a store, nothing is reused."""
    budget = draft.recipe.budget or len(draft.members)
    if store:
        collect(store)
        released = {"campaign": name, "keys.predicted": {"$exists": True}}
        budget = max(budget, store.members.count_documents(released))
    members = [draft.members[index] for index in sorted(draft.members, key=draft.ranks.__getitem__)]
    progress = Progress(store, [member.keys for member in members])
    if retry_failed:
        progress.failures.clear()
    relaxations: dict[str, Document] = {}
    costs: dict[str, float] = {}
    for place, member in enumerate(members):
        missing = progress.missing(member.keys)
        if member.keys["relaxation"] in missing:
            relaxations[member.keys["relaxation"]] = {"atoms": member.atoms}
        if place < budget:
            hours = {member.keys[role]: hours for role, hours in member.core_hours.items()}
            costs |= {key: hours[key] for key in missing if key in hours}
    under_way = {key for m in members for key in m.keys.values() if key in progress.running}
    has_energies = any("ml_reference" in member.keys for member in members)
    ml_jobs = sum(1 + has_energies for _ in _flows(relaxations.values()))
    counts = len(progress.stored), len(under_way)
    return Estimate(len(relaxations), ml_jobs, len(costs), sum(costs.values()), *counts)


def advance(store: Store, name: str, retry_failed: bool = False) -> int:
    """Collect, submit what is missing, and summarise if that is all. Return how many are left."""
    collect(store, name)
    members = list(store.members.find({"campaign": name, **UNSETTLED}, {"comparison": 0}))
    keys = [member["keys"] for member in members]
    if retry_failed:
        attempts.forgive(store, [key for own in keys for key in own.values()])
    progress = Progress(store, keys)
    is_cancelled = store.campaign(name).get("cancelled")
    if not is_cancelled and (todo := [m for m in members if progress.missing(m["keys"])]):
        _submit(store, name, sorted(todo, key=lambda member: member["index"]))
        progress = Progress(store, keys)
    join(store, name)
    remaining = sum(not progress.is_finished(own) for own in keys)
    if not remaining and not is_cancelled and release(store, name):
        return advance(store, name)
    if not remaining:
        store_summary(store, name)
    return 0 if is_cancelled else remaining


def run_to_end(store: Store, names: Sequence[str], retry_failed: bool = False) -> None:
    """Advance campaigns until every member is compared or has failed for good."""
    told = False
    while names:
        began = time.process_time()
        names = [name for name in names if advance(store, name, retry_failed)]
        retry_failed = False
        if names and store.attempts.find_one({"state": "running"}):
            if not told:
                log.info("Waiting for the jobs that are under way; `catflow status` shows them")
            told = True
            # The larger the campaign, the longer a look at it takes, and the rarer it should be.
            time.sleep(min(POLL_SECONDS + 10 * (time.process_time() - began), MAX_POLL_SECONDS))


def _flows(members: Iterable[Document]) -> Iterator[list[Document]]:
    flow: list[Document] = []
    atoms = 0
    for member in members:
        if flow and (len(flow) == FLOW_STRUCTURES or atoms + member["atoms"] > FLOW_ATOMS):
            yield flow
            flow, atoms = [], 0
        flow.append(member)
        atoms += member["atoms"]
    if flow:
        yield flow


def _submit(store: Store, name: str, members: list[Document]) -> None:
    maker = stored_maker(store, name)
    with (
        reopened(store, store.campaign(name)["engine"]) as engine,
        progress_bar(name, len(members), "structures") as bar,
    ):
        for flow in _flows(members):
            if store.campaign(name).get("cancelled"):
                break
            _submit_flow(store, name, engine, maker, _restored(store, name, maker, flow))
            bar.update(len(flow))


def _submit_flow(
    store: Store, name: str, engine: Engine, maker: RelaxAndValidateMaker, members: list[Member]
) -> None:
    progress = Progress(store, [member.keys for member in members])
    wanted = {key for member in members for key in progress.missing(member.keys)}
    stored = store.find_results(
        m.keys["relaxation"] for m in members if m.keys.get("predicted") in wanted
    )
    tasks = maker.tasks(members, wanted, {key: RelaxationDoc(**r) for key, r in stored.items()})
    if tasks:
        tries = [max(map(progress.tries, task.outputs)) for task in tasks]
        order = Order(name, str(uuid4()), tasks, tries)
        with attempts.claimed(store, name, order.flow, tasks, engine.address) as is_ours:
            if is_ours:
                engine.submit(order)


def _restored(
    store: Store, name: str, maker: RelaxAndValidateMaker, documents: list[Document]
) -> list[Member]:
    """Stored members, provided that jobs would still produce their keys."""
    structures = store.find_structures(document["structure"] for document in documents)
    members = [
        Member(d["id"], structures[d["structure"]], d["atoms"], d["keys"], d["core_hours"])
        for d in documents
    ]
    # Each job checks its own key too; this is for a clear message before anything is queued.
    now = maker.member(unpack(members[0].structure), "ml_reference" in members[0].keys).keys
    if not members[0].keys.items() <= now.items():
        raise InputError(
            f"campaign {name!r} cannot go on, as its potential or catflow's methods have changed; "
            "`catflow run` starts a new one and reuses the results that still hold"
        )
    return members
