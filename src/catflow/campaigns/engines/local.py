"""The local engine: jobflow's own runner, one job after another in this process."""

import logging
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any

from pymongo.errors import PyMongoError

from catflow.campaigns import attempts
from catflow.campaigns.engines.interface import Engine, Order, Report, crash
from catflow.campaigns.engines.resources import ClusterSettings
from catflow.campaigns.store import CLIENT_OPTIONS, Store, among
from catflow.core.errors import InputError, one_line
from catflow.core.liveness import is_alive
from catflow.core.paths import home_dir, safe_name
from catflow.core.progress import progress_bar

if TYPE_CHECKING:
    from jobflow import Job

    from catflow.dft.interface import Program
    from catflow.flows.tasks import Task

log = logging.getLogger(__name__)


class LocalEngine(Engine):
    """It has no queue: a job lives only as long as the `submit` that runs it."""

    def __init__(self, store: Store, settings: Mapping[str, Any]) -> None:
        self.store, self.outputs = store, store.outputs
        self.address = {"name": "local", "settings": {}, "queue": None}
        # Only this machine can reach a private server, so its name must have changed.
        self.handover_seconds = ClusterSettings.lost_after_seconds if store.is_shared else 0

    def check(self, code: "Program | None", symbols: Sequence[str]) -> None:
        """The code must be on this machine."""
        if code:
            code.check(symbols)

    def submit(self, order: Order) -> None:
        """Run the jobs, and collect each as it ends."""
        crashed: set[str | None] = set()
        with progress_bar("This flow", len(order.tasks), "jobs") as bar:
            for task in order.tasks:
                is_wanted = self.store.attempts.find_one({"job": task.job.uuid, "state": "running"})
                if task.parent in crashed or not is_wanted:
                    attempts.close(self.store, [task.job.uuid], "lost")
                elif not self._run(order.campaign, task):
                    crashed.add(task.job.uuid)
                bar.update()

    def reports(self, jobs: Sequence[str]) -> dict[str, Report]:
        """It knows none."""
        return {}

    def withdraw(self, jobs: Sequence[str]) -> None:
        """Interrupt the command that is running one of them, if it is on this machine."""
        for chunk in among(jobs):
            for attempt in self.store.attempts.find({"job": chunk, "started": True}, ["flow"]):
                process = (self.store.submissions.find_one(attempt["flow"]) or {}).get("process")
                if process and is_alive(process):
                    os.kill(process["pid"], signal.SIGTERM)
                    return

    def close(self) -> None:
        """The connection is the store's."""

    def _run(self, campaign: str, task: "Task") -> bool:
        from catflow.campaigns.outputs import copy_outputs

        job = task.job
        attempts.mark_started(self.store, [job.uuid])
        try:
            _report(job.name, run_job(self.store, campaign, job))
        except (InputError, PyMongoError):
            raise  # something is wrong with the set-up, and would be for every job
        except Exception as error:
            reason = crash(f"{type(error).__name__}: {one_line(error)}")
            log.warning("%s: %s", job.name, reason)
            attempts.close(self.store, [job.uuid], "failed", reason=reason, transient=True)
        return bool(copy_outputs(self.store, self.outputs, {job.uuid: bool(task.parent)}))


def run_job(store: Store, campaign: str, job: "Job") -> Any:
    """Run one job in the campaign's folder, and return its output."""
    from jobflow import JobStore, run_locally
    from maggma.stores import MongoStore

    folder = home_dir() / "runs" / safe_name(campaign)
    folder.mkdir(parents=True, exist_ok=True)
    outputs = MongoStore.from_uri(
        store.uri, store.outputs.name, store.database.name, mongoclient_kwargs=CLIENT_OPTIONS
    )
    with closing(JobStore(outputs)) as job_store:
        responses = run_locally(
            job,
            log=False,
            store=job_store,
            root_dir=folder,
            allow_external_references=True,
            raise_immediately=True,
        )
    return responses[job.uuid][job.index].output


def _report(name: str, output: Any) -> None:
    if hasattr(output, "relaxations"):
        log.info("%s: %d structures", name, len(output.relaxations))
    else:
        level = logging.INFO if output.status == "converged" else logging.WARNING
        log.log(level, "%s: %s", name, output.headline)
