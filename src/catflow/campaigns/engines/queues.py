"""What the two engines with a queue have in common."""

import os
import subprocess
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, get_args
from uuid import uuid4

from pymongo import ReturnDocument
from pymongo.database import Database

from catflow.campaigns.engines import slurm
from catflow.campaigns.engines.interface import Engine, Order
from catflow.campaigns.engines.resources import ClusterSettings, Kind, Request, request
from catflow.core.config import build
from catflow.core.errors import InputError, unknown
from catflow.dft.interface import Program
from catflow.flows.stages import STAGES


class QueueEngine(Engine):
    """An engine whose jobs run elsewhere, on a GPU worker and a CPU worker."""

    def __init__(
        self, name: str, database: Database, saved: Mapping[str, Any], given: Mapping[str, Any]
    ) -> None:
        """Settings that were `given` win over those `saved` with the engine's own files."""
        self.cluster = build(ClusterSettings, {**saved, **given}, "cluster")
        self.handover_seconds = self.cluster.lost_after_seconds
        # Someone else's project of the same name must not be taken for an empty queue.
        marker = database["catflow_queue"].find_one_and_update(
            {"_id": "queue"},
            {"$setOnInsert": {"uuid": str(uuid4())}},
            upsert=True,
            return_document=ReturnDocument.AFTER,
        )
        self.address = {"name": name, "settings": dict(given), "queue": marker["uuid"]}

    @abstractmethod
    def prepare(self) -> None:
        """Make the queue ready for its first job. It does no harm to one that is in use."""

    @abstractmethod
    def known_workers(self) -> Sequence[str] | None:
        """None if any name may be right."""

    @abstractmethod
    def batch_script(self, wanted: Request) -> str | None:
        """The head of the job's script, if Slurm on this machine would be given it."""

    @abstractmethod
    def prelude(self) -> str | None:
        """The commands before a CPU job, or None if they are not for this machine."""

    def worker(self, kind: Kind) -> str:
        """The worker's name: the one that was set, else the only one, else `gpu` or `cpu`."""
        known, chosen = self.known_workers(), getattr(self.cluster, f"{kind}_worker")
        name = chosen or (known[0] if known and len(known) == 1 else kind)
        if known is not None and name not in known:
            problem = unknown("worker", name, known)
            raise InputError(f"{problem} Choose one with --set cluster.{kind}_worker=NAME")
        return name

    def requests(self, order: Order) -> list[Request]:
        """What each of the flow's jobs asks for."""
        requests = []
        for task, tries in zip(order.tasks, order.tries, strict=True):
            is_threaded = STAGES[task.role].is_threaded
            cluster = replace(self.cluster, max_nodes=1) if is_threaded else self.cluster
            requests.append(
                request(cluster, kind_of(task.role), task.atoms, task.core_hours, tries)
            )
        return requests

    def check_workers(self) -> None:
        """Fail unless both workers exist, and would be granted the most that a job may ask."""
        for kind in get_args(Kind):
            name = self.worker(kind)
            script = self.batch_script(request(self.cluster, kind, 10**9, 1e9, 0))
            if script and (refusal := slurm.refusal(script)):
                raise InputError(f"Slurm would refuse the jobs of worker {name!r}: {refusal}")

    def check(self, code: Program | None, symbols: Sequence[str]) -> None:
        """The workers, and the DFT code in a CPU job's environment, as seen from here."""
        self.check_workers()
        if code and self.cluster.check_programs and (prelude := self.prelude()) is not None:
            try:
                with _environment_after(prelude):
                    code.check(symbols)
            except InputError as error:
                raise InputError(
                    f"{error} (if only the compute nodes have it, "
                    "add --set cluster.check_programs=false)"
                ) from None


def kind_of(role: str) -> Kind:
    """Which worker a job of this role goes to."""
    return "gpu" if STAGES[role].is_ml else "cpu"


@contextmanager
def _environment_after(commands: str) -> Iterator[None]:
    script = f"{{ :\n{commands}\n}} >/dev/null 2>&1 </dev/null; printf '\\0'; env -0"
    printed = subprocess.run(["bash", "-lc", script], capture_output=True).stdout
    own = dict(os.environb)
    os.environb.update(line.partition(b"=")[::2] for line in printed.split(b"\0")[1:] if line)
    try:
        yield
    finally:
        os.environb.clear()
        os.environb.update(own)
