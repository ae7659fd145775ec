"""The planner: submit only the keys that are neither stored nor able to finish.

That one rule gives resuming, retrying, growing a sample and reuse across campaigns.
"""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from uuid import uuid4

from catflow.campaigns import attempts
from catflow.campaigns.collect import collect
from catflow.campaigns.engines.interface import Engine, Order, reopened
from catflow.campaigns.join import join
from catflow.campaigns.members import restored
from catflow.campaigns.progress import Progress
from catflow.campaigns.rounds import release
from catflow.campaigns.store import HELD, UNSETTLED, Document, Store
from catflow.campaigns.studies.interface import Draft, Estimate, study_of
from catflow.core.errors import InputError
from catflow.core.progress import progress_bar
from catflow.flows.results import parse_result
from catflow.flows.stages import STAGES
from catflow.flows.tasks import Member, TaskMaker

log = logging.getLogger(__name__)

# One ML job and its DFT jobs. The engines slow down on larger flows, and the atoms bound the
# size of the ML job's documents.
FLOW_STRUCTURES, FLOW_ATOMS = 300, 30_000
POLL_SECONDS, MAX_POLL_SECONDS = 1, 60


def estimate(store: Store | None, name: str, draft: Draft, retry_failed: bool) -> Estimate:
    """Count the work in a draft; without a store, nothing is reused."""
    if store:
        collect(store)
    progress = Progress(store, [member.keys for member in draft.members.values()])
    if retry_failed:
        progress.failures.clear()
    todo: dict[str, dict[str, Document]] = defaultdict(dict)  # by role, and then by key
    for member, gets_dft in _with_quota(store, name, draft):
        missing = progress.missing(member.keys)
        for role, key in member.keys.items():
            if key in missing and (gets_dft or role not in member.core_hours):
                todo[role][key] = {"atoms": member.atoms, "hours": member.core_hours.get(role)}
    dft = [job["hours"] for role in todo if not STAGES[role].is_ml for job in todo[role].values()]
    keys = {key for member in draft.members.values() for key in member.keys.values()}
    return Estimate(
        missing=Counter({role: len(own) for role, own in todo.items()}),
        ml_jobs=sum(1 for role in todo if STAGES[role].is_ml for _ in _flows(todo[role].values())),
        dft_jobs=len(dft),
        core_hours=sum(dft),
        reused=len(progress.stored),
        under_way=len(keys.intersection(progress.running)),
    )


def advance(store: Store, name: str, retry_failed: bool = False) -> int:
    """Collect, submit what is missing, and summarise if that is all. Return how many are left."""
    collect(store, name)
    members = list(store.members.find({"campaign": name, **UNSETTLED}, {"comparison": 0}))
    keys = [member["keys"] for member in members]
    if retry_failed:
        held = store.members.find({"campaign": name, **HELD}, ["held.keys"])
        later = [member["held"]["keys"] for member in held]
        attempts.forgive(store, [key for own in (*keys, *later) for key in own.values()])
    progress = Progress(store, keys)
    is_cancelled = _is_cancelled(store, name)
    if not is_cancelled and (todo := [m for m in members if progress.missing(m["keys"])]):
        _submit(store, name, sorted(todo, key=lambda member: member["index"]))
        progress = Progress(store, keys)
    join(store, name)
    remaining = sum(not progress.is_finished(own) for own in keys)
    if not remaining and not is_cancelled and release(store, name):
        return advance(store, name)
    if not remaining:
        study_of(store, name).summarise(store, name)
    return 0 if is_cancelled else remaining


def run_to_end(store: Store, names: Sequence[str], retry_failed: bool = False) -> None:
    """Advance campaigns until every member has an outcome or has failed for good."""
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


def _is_cancelled(store: Store, name: str) -> bool:
    return bool(store.campaign(name, ["cancelled"]).get("cancelled"))


def _with_quota(store: Store | None, name: str, draft: Draft) -> Iterator[tuple[Member, bool]]:
    """Each member, and whether to expect its DFT. Those already released use up the quota first."""
    which = {"campaign": name, "$nor": [HELD]}
    released = {member["id"] for member in store.members.find(which, ["id"])} if store else set()
    order = {i: (m.id not in released, draft.ranks.get(i, i)) for i, m in draft.members.items()}
    taken: Counter[str] = Counter()
    for member in map(draft.members.__getitem__, sorted(order, key=order.__getitem__)):
        taken[member.group] += member.is_held and bool(member.core_hours)
        has_room = draft.quota is None or taken[member.group] <= draft.quota
        yield member, has_room or not member.is_held or member.id in released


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
    campaign = store.campaign(name)
    maker = study_of(store, name).maker(campaign)
    with (
        reopened(store, campaign["engine"]) as engine,
        progress_bar(name, len(members), "structures") as bar,
    ):
        for flow in _flows(members):
            if _is_cancelled(store, name):
                break
            _submit_flow(store, name, engine, maker, _restored(store, name, maker, flow))
            bar.update(len(flow))


def _submit_flow(
    store: Store, name: str, engine: Engine, maker: TaskMaker, members: list[Member]
) -> None:
    progress = Progress(store, [member.keys for member in members])
    wanted = {key for member in members for key in progress.missing(member.keys)}
    parents = store.find_results(
        member.keys[parent]
        for member in members
        for role, key in member.keys.items()
        if key in wanted and (parent := STAGES[role].parent)
    )
    tasks = maker.tasks(members, wanted, {key: parse_result(r) for key, r in parents.items()})
    if tasks:
        tries = [max(map(progress.tries, task.outputs)) for task in tasks]
        order = Order(name, str(uuid4()), tasks, tries)
        with attempts.claimed(store, name, order.flow, tasks, engine.address) as is_ours:
            if is_ours:
                engine.submit(order)


def _restored(store: Store, name: str, maker: TaskMaker, documents: list[Document]) -> list[Member]:
    """Stored members, provided that jobs would still produce their keys."""
    members = restored(store, documents)
    # Each job checks its own key too; this is for a clear message before anything is queued.
    if not members[0].keys.items() <= maker.keys_now(members[0]).items():
        raise InputError(
            f"campaign {name!r} cannot go on, as its potential or catflow's methods have changed; "
            "`catflow run` starts a new one and reuses the results that still hold"
        )
    return members
