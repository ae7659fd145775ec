"""The FireWorks engine."""

import getpass
import io
import json
import socket
import time
from collections.abc import Mapping, Sequence
from contextlib import redirect_stderr
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from fireworks import Firework, LaunchPad, Workflow, fw_config
from fireworks.user_objects.queue_adapters.common_adapter import CommonAdapter
from monty.json import MontyEncoder
from pymongo.errors import ConfigurationError

from catflow.campaigns.engines import slurm
from catflow.campaigns.engines.firetask import HEARTBEATS, OUTPUTS, CatflowJob
from catflow.campaigns.engines.interface import KILLED, Order, Report, crash
from catflow.campaigns.engines.queues import QueueEngine
from catflow.campaigns.engines.resources import Kind, Request
from catflow.campaigns.store import Document, Store, among
from catflow.core.config import read_yaml
from catflow.core.errors import InputError
from catflow.core.liveness import is_alive
from catflow.core.paths import home_dir, safe_name

LAUNCHPAD, FWORKER, QADAPTER = "my_launchpad.yaml", "my_fworker.yaml", "my_qadapter.yaml"
SETTINGS, LAUNCHER = "catflow.yaml", "launch.sh"
REPORTS = (
    dict.fromkeys(("READY", "RESERVED", "PAUSED"), Report("queued"))
    | dict.fromkeys(("DEFUSED", "ARCHIVED"), Report("stopped"))
    | {state: Report(state.lower()) for state in ("WAITING", "RUNNING", "COMPLETED")}  # type: ignore[arg-type]
)
UNFINISHED = ["WAITING", "READY", "RESERVED", "PAUSED", "RUNNING"]
LOCK_SECONDS = 10  # a workflow's lock is held for under one


def default_folder() -> Path:
    """Where `catflow cluster init` writes FireWorks' files."""
    return home_dir() / "fireworks"


class FireWorksEngine(QueueEngine):
    """A LaunchPad. The two workers are categories."""

    def __init__(self, store: Store, settings: Mapping[str, Any]) -> None:
        path = _launchpad_file(settings.get("launchpad"))
        try:
            self.launchpad = LaunchPad.from_dict(read_yaml(path) | {"strm_lvl": "WARNING"})
        except (ConfigurationError, KeyError, ValueError):  # their messages can quote a password
            raise InputError(f"{path}: it does not describe a LaunchPad") from None
        self.folder, self.outputs = path.parent, self.launchpad.db[OUTPUTS]
        saved = read_yaml(self.folder / SETTINGS) if (self.folder / SETTINGS).exists() else {}
        given = {**settings, "launchpad": str(path)}
        super().__init__("fireworks", self.launchpad.db, saved, given)
        script = self.folder / LAUNCHER
        self.start_hint = "Jobs move only while workers fetch them: " + (
            str(script) if script.exists() else "qlaunch -r or rlaunch"
        )

    def known_workers(self) -> Sequence[str] | None:
        """The folders beside a LaunchPad file that `catflow cluster init` wrote."""
        if not (self.folder / SETTINGS).exists():
            return None
        return [path.parent.name for path in self.folder.glob(f"*/{FWORKER}")]

    def batch_script(self, wanted: Request) -> str | None:
        """From the queue adapter in the worker's folder."""
        adapter = self._adapter(wanted.kind)
        if adapter.get("_fw_q_type") != "SLURM":
            return None
        return CommonAdapter.from_dict(adapter | self._resources(wanted)).get_script_str(".")

    def prelude(self) -> str | None:
        """The CPU worker's `pre_rocket`."""
        return self._adapter("cpu").get("pre_rocket") or ""

    def submit(self, order: Order) -> None:
        """Add the flow as one workflow, which has the campaign's name."""
        self.prepare()
        campaign, owner = safe_name(order.campaign), getpass.getuser()
        fireworks: dict[str | None, Firework] = {}
        for task, wanted in zip(order.tasks, self.requests(order), strict=True):
            job = task.job
            spec = {"_category": self.worker(wanted.kind), "_add_launchpad_and_fw_id": True}
            spec |= {"job": job.uuid, "campaign": campaign, "stage": task.role, "owner": owner}
            work = CatflowJob(
                job=json.dumps(job, cls=MontyEncoder),
                heartbeat_seconds=self.cluster.lost_after_seconds / 5,
            )
            fireworks[job.uuid] = Firework(
                work,
                spec | {"_queueadapter": self._resources(wanted)},
                name=job.name,
                parents=fireworks.get(task.parent),
            )
        workflow = Workflow(
            list(fireworks.values()), name=campaign, metadata={"campaign": campaign}
        )
        with redirect_stderr(io.StringIO()):  # it draws a progress bar
            self.launchpad.bulk_add_wfs([workflow])

    def prepare(self) -> None:
        """Do what `lpad reset` does if the LaunchPad has never been used, and add indexes."""
        pad = self.launchpad
        if not (pad.fw_id_assigner.find_one() or pad.fireworks.find_one()):
            pad.tuneup()
            first = {"$setOnInsert": {"next_fw_id": 1, "next_launch_id": 1}}
            pad.fw_id_assigner.update_one({"_id": -1}, first, upsert=True)
        pad.fireworks.create_index([("spec.job", 1), ("state", 1)])
        pad.fireworks.create_index([("spec._category", 1), ("state", 1), ("spec._priority", -1)])
        self.outputs.create_index([("uuid", 1), ("index", 1)])

    def reports(self, jobs: Sequence[str]) -> dict[str, Report]:
        """The state of each job that it knows."""
        self._unlock()
        self._end_lost_runs()
        fireworks, fields = self.launchpad.fireworks, {"spec.job": 1, "state": 1, "_id": 0}
        found = {
            firework["spec"]["job"]: REPORTS.get(firework["state"])
            for chunk in among(jobs)
            for firework in fireworks.find({"spec.job": chunk}, fields)
        }
        for chunk in among(job for job, report in found.items() if not report):
            for firework in fireworks.find({"spec.job": chunk}, ["spec.job", "launches"]):
                data = (self._launch(firework).get("action") or {}).get("stored_data", {})
                trace = data.get("_exception", {}).get("_stacktrace")
                found[firework["spec"]["job"]] = Report("failed", crash(trace) if trace else KILLED)
        return {job: report for job, report in found.items() if report}

    def withdraw(self, jobs: Sequence[str]) -> None:
        """Defuse them. A running one ends at its next heartbeat, a reserved one as it starts."""
        for chunk in among(jobs):
            self._defuse({"spec.job": chunk, "state": {"$in": UNFINISHED}})

    def close(self) -> None:
        """Drop the connection."""
        self.launchpad.connection.close()

    def _adapter(self, kind: Kind) -> Document:
        path = self.folder / self.worker(kind) / QADAPTER
        return read_yaml(path) if path.exists() else {}

    def _resources(self, wanted: Request) -> Document:
        if not self.cluster.cores_per_node:
            return {}
        size = {"nodes": wanted.nodes, "ntasks": wanted.ranks} if wanted.ranks else {}
        return {"walltime": wanted.time, **size}

    def _launch(self, firework: Document) -> Document:
        last = {"launch_id": {"$in": firework["launches"][-1:]}}
        return self.launchpad.launches.find_one(last) or {}

    def _defuse(self, which: Document) -> None:
        """`defuse_fw` would go through the whole workflow for each, and rerun a running one."""
        pad = self.launchpad
        ids = set(pad.fireworks.distinct("fw_id", which))
        pad.fireworks.update_many(which, {"$set": {"state": "DEFUSED"}})
        for workflow in pad.workflows.find({"nodes": {"$in": list(ids)}}, ["nodes"]):
            states = {
                f"fw_states.{node}": "DEFUSED" for node in ids.intersection(workflow["nodes"])
            }
            pad.workflows.update_one(
                {"_id": workflow["_id"]}, {"$set": states | {"state": "DEFUSED"}}
            )

    def _unlock(self) -> None:
        """A worker killed while it changed a workflow leaves it locked and half changed."""
        workflows = self.launchpad.workflows
        ours = {"locked": True, "metadata.campaign": {"$exists": True}}
        stuck = list(workflows.find(ours, ["updated_on"]))
        deadline = time.monotonic() + min(LOCK_SECONDS, self.cluster.lost_after_seconds)
        while stuck and time.monotonic() < deadline:
            time.sleep(0.05)
            stuck = [seen for seen in stuck if workflows.count_documents(seen | ours)]
        for seen in stuck:
            if workflow := workflows.find_one(seen | ours, ["nodes"]):
                self._defuse({"fw_id": {"$in": workflow["nodes"]}, "state": "WAITING"})
                workflows.update_one(seen, {"$unset": {"locked": True}})

    def _end_lost_runs(self) -> None:
        """FireWorks itself waits four hours for a killed job, and two weeks for a reserved one."""
        pad = self.launchpad
        active = {"state": {"$in": ["RESERVED", "RUNNING"]}, "spec.owner": getpass.getuser()}
        fireworks = list(pad.fireworks.find(active, ["fw_id", "state", "updated_on", "launches"]))
        launches = [self._launch(firework) for firework in fireworks]
        reservations = [_reservation(launch) for launch in launches]
        in_slurm = slurm.queued() if any(reservations) else None
        is_same_slurm = in_slurm is not None and self.cluster.slurm_name == slurm.cluster_name()
        for firework, launch, reservation in zip(fireworks, launches, reservations, strict=True):
            is_here = is_same_slurm or launch.get("host") == socket.gethostname()
            if reservation and in_slurm is not None and is_here:
                is_lost = reservation not in in_slurm
            else:
                is_waiting = reservation and launch["state"] == "RESERVED"
                is_lost = not is_waiting and self._is_silent(firework)
            if is_lost and pad.fireworks.count_documents(firework):  # and has not moved on since
                if launch.get("state") in ("RESERVED", "RUNNING"):
                    pad.mark_fizzled(launch["launch_id"])
                elif launch:
                    pad._refresh_wf(firework["fw_id"])  # it ended, but its worker died just then
                else:
                    self._defuse({"fw_id": firework["fw_id"]})

    def _is_silent(self, firework: Document) -> bool:
        last = _utc(firework["updated_on"])
        beat = self.launchpad.db[HEARTBEATS].find_one({"_id": firework["fw_id"]})
        if beat and _utc(beat["time"]) >= last:
            if is_alive(beat["process"]) is False:
                return True
            last = _utc(beat["time"])
        return (datetime.now(UTC) - last).total_seconds() > self.cluster.lost_after_seconds


def _launchpad_file(chosen: str | None) -> Path:
    written = default_folder() / LAUNCHPAD
    found = chosen or (written if written.exists() else fw_config.LAUNCHPAD_LOC)
    if not found or not Path(found).expanduser().is_file():
        raise InputError(
            f"there is no LaunchPad file{f' {found}' if found else ''}: "
            "run `catflow cluster init`, or give --set cluster.launchpad=FILE"
        )
    return Path(found).expanduser().absolute()


def _reservation(launch: Document) -> str | None:
    ids = (state.get("reservation_id") for state in launch.get("state_history", ()))
    return next((str(found) for found in ids if found), None)


def _utc(moment: datetime | str) -> datetime:
    """FireWorks stores either."""
    parsed = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    return parsed.replace(tzinfo=UTC)
