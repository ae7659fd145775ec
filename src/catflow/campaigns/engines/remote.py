"""The jobflow-remote engine."""

import logging
import re
import warnings
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from jobflow import Flow
from jobflow_remote import ConfigManager
from jobflow_remote.config import ConfigError
from maggma.stores import MemoryStore, MongoStore

from catflow.campaigns.engines.interface import KILLED, Order, Report, crash
from catflow.campaigns.engines.queues import QueueEngine
from catflow.campaigns.engines.resources import Request
from catflow.campaigns.store import Document, Store, among
from catflow.core.errors import InputError, one_line
from catflow.core.paths import safe_name
from catflow.core.progress import warn_once

log = logging.getLogger(__name__)

REPORTS = (
    dict.fromkeys(("READY", "CHECKED_OUT", "UPLOADED", "SUBMITTED"), Report("queued"))
    | dict.fromkeys(("BATCH_SUBMITTED", "PAUSED"), Report("queued"))
    | dict.fromkeys(("RUNNING", "BATCH_RUNNING", "RUN_FINISHED", "DOWNLOADED"), Report("running"))
    | dict.fromkeys(("STOPPED", "USER_STOPPED"), Report("stopped"))
    | {"WAITING": Report("waiting"), "COMPLETED": Report("completed")}
)
UNSENT = ["WAITING", "READY", "CHECKED_OUT", "UPLOADED", "PAUSED"]
SENT = ["SUBMITTED", "RUNNING", "BATCH_SUBMITTED", "BATCH_RUNNING"]
REFUSED = {"remote.error": {"$regex": "submission failed"}}
# The scheduler refused these or did not answer, so they never ran or are running still.
GIVEN_UP = {"state": "REMOTE_ERROR", "$or": [REFUSED, {"previous_state": {"$in": SENT}}]}
# Without the first two, each of the runner's steps sorts all the jobs in a state.
INDEXES = (
    [("state", 1), ("priority", -1), ("created_on", 1)],
    [("state", 1), ("worker", 1), ("priority", -1), ("created_on", 1)],
    [("uuid", 1), ("state", 1)],
    "lock_time",
)


class RemoteEngine(QueueEngine):
    """A jobflow-remote project, whose runner moves the jobs."""

    def __init__(self, store: Store, settings: Mapping[str, Any]) -> None:
        try:
            self.project = project = ConfigManager().get_project(settings.get("project"))
        except ConfigError as error:
            raise InputError(
                f"no jobflow-remote project ({one_line(error)}): "
                "run `catflow cluster init`, or choose one with `jf -p NAME`"
            ) from None
        outputs = getattr(project.get_jobstore(), "docs_store", None)
        if isinstance(outputs, MemoryStore) or not isinstance(outputs, MongoStore):
            raise InputError(f"project {project.name}: its jobstore must be a MongoDB collection")
        self.controller = project.get_job_controller()
        self.outputs = self.controller.jobstore.docs_store._collection
        saved = (project.metadata or {}).get("catflow", {})
        given = {**settings, "project": project.name}
        super().__init__("jobflow-remote", self.controller.db, saved, given)
        self.start_hint = f"Jobs move only while the runner does: jf -p {project.name} runner start"

    def known_workers(self) -> Sequence[str]:
        """Those of the project."""
        return list(self.project.workers)

    def batch_script(self, wanted: Request) -> str | None:
        """It also refuses resources that the worker's scheduler has no key for."""
        worker = self.project.workers[name := self.worker(wanted.kind)]
        resources = self._resources(wanted) or worker.resources
        try:
            script = worker.get_scheduler_io().get_submission_script("true", dict(resources or {}))
        except ValueError as error:
            raise InputError(f"worker {name!r}: {one_line(error)}") from None
        return script if worker.is_local and worker.scheduler_type == "slurm" else None

    def prelude(self) -> str | None:
        """The CPU worker's `pre_run`."""
        worker = self.project.workers[self.worker("cpu")]
        return worker.pre_run or "" if worker.is_local and not worker.execution_cmd else None

    def submit(self, order: Order) -> None:
        """Add the flow to the project's queue."""
        self.prepare()
        campaign = {"campaign": safe_name(order.campaign)}
        for task, wanted in zip(order.tasks, self.requests(order), strict=True):
            task.job.metadata = campaign | {"stage": task.role}
            task.job.config.manager_config = {
                "worker": self.worker(wanted.kind),
                "resources": self._resources(wanted),
            }
        jobs: list[Any] = [task.job for task in order.tasks]
        flow = Flow(jobs, name=campaign["campaign"], uuid=order.flow, metadata=campaign)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Some jobs are not connected")
            self.controller.add_flow(flow, self.worker("cpu"), allow_external_references=True)

    def prepare(self) -> None:
        """Do what `jf admin reset` does if the queue has never been used, and add indexes."""
        controller = self.controller
        if not (controller.auxiliary.find_one() or controller.jobs.find_one()):
            controller.reset()
        for index in INDEXES:
            controller.jobs.create_index(index)

    def reports(self, jobs: Sequence[str]) -> dict[str, Report]:
        """The state of each job that it knows."""
        self._unlock()
        self._wait_for_scheduler()
        found = {
            job["uuid"]: REPORTS.get(job["state"])
            for chunk in among(jobs)
            for job in self.controller.jobs.find({"uuid": chunk}, {"uuid": 1, "state": 1, "_id": 0})
        }
        for chunk in among(job for job, report in found.items() if not report):
            # The runner may have given one up just now, and another process restored it.
            ended = {"uuid": chunk, "state": {"$nin": list(REPORTS)}, "$nor": [GIVEN_UP]}
            for job in self.controller.jobs.find(ended, ["uuid", "error", "remote"]):
                found[job["uuid"]] = Report("failed", _reason(job))
        return {job: report or Report("queued") for job, report in found.items()}

    def withdraw(self, jobs: Sequence[str]) -> None:
        """Jobs that the scheduler has are cancelled there."""
        controller = self.controller
        stopped = {"$set": {"state": "USER_STOPPED", "updated_on": datetime.now(UTC)}}
        for chunk in among(jobs):
            # `stop_job` would take each job's whole flow in turn, and no job that is WAITING.
            unsent = {"uuid": chunk, "state": {"$in": UNSENT}, "lock_id": None}
            controller.jobs.update_many(unsent, stopped)
            others = {"uuid": chunk, "state": {"$in": UNSENT + SENT}}
            for job in controller.jobs.distinct("db_id", others):
                try:
                    controller.stop_job(db_id=job, wait=30)
                except Exception as error:  # its errors share no base class
                    log.warning("job %s could not be stopped: %s", job, one_line(error))
            for flow in controller.flows.distinct("uuid", {"jobs": chunk}):
                controller.update_flow_state(flow)

    def close(self) -> None:
        """Drop the connection."""
        self.controller.close()

    def _resources(self, wanted: Request) -> Document | None:
        """A job's resources replace its worker's, so they have to repeat them."""
        worker = self.project.workers[self.worker(wanted.kind)]
        if worker.scheduler_type != "slurm" or worker.is_batch or not self.cluster.cores_per_node:
            return None
        resources = {**(worker.resources or {}), "time": wanted.time}
        if wanted.ranks:
            resources.pop("ntasks_per_node", None)
            resources |= {"nodes": wanted.nodes, "ntasks": wanted.ranks}
        return resources

    def _wait_for_scheduler(self) -> None:
        """Restore the jobs that the runner has given up for the scheduler's fault."""
        jobs, ours = self.controller.jobs, {"job.metadata.campaign": {"$exists": True}}
        if found := jobs.find_one({"state": {"$in": ["UPLOADED", "REMOTE_ERROR"]}} | REFUSED):
            cause = re.search(r"stderr=.(.*?)(\\n)?., status", found["remote"]["error"])
            warn_once(f"The scheduler refuses jobs, which wait: {cause[1] if cause else ''}")
        restored = {"state": "$previous_state", "previous_state": None, "remote.step_attempts": 0}
        jobs.update_many(ours | GIVEN_UP, [{"$set": restored}])

    def _unlock(self) -> None:
        """A runner that was killed leaves its locks, and perhaps children that it did not wake."""
        controller = self.controller
        since = datetime.now(UTC) - timedelta(seconds=self.cluster.lost_after_seconds)
        stale = {"lock_time": {"$lt": since}}
        free = {"$set": {"lock_id": None, "lock_time": None}}
        for flow in controller.flows.find(stale | {"metadata.campaign": {"$exists": True}}):
            controller.refresh_children(flow["jobs"])
            controller.update_flow_state(flow["uuid"])
            controller.flows.update_one(stale | {"uuid": flow["uuid"]}, free)
        controller.jobs.update_many(stale | {"job.metadata.campaign": {"$exists": True}}, free)


def _reason(job: Document) -> str:
    """Without ids and paths where possible, so that like failures are counted together."""
    error = job["error"] or job["remote"]["error"] or ""
    if error.startswith("The output file") or "jfremote_out.json" in error:
        stderr = job["remote"].get("queue_err") or ""
        is_start = "was not present" in error and stderr.strip() and "CANCELLED" not in stderr
        return crash(stderr) if is_start else KILLED
    return crash(error)
