"""`catflow cluster check`."""

import time
from typing import NamedTuple
from uuid import uuid4

from catflow.campaigns.engines.interface import Order, Report
from catflow.campaigns.engines.queues import QueueEngine, kind_of
from catflow.flows.probe import Findings, probe
from catflow.flows.tasks import Task

UNDER_WAY = ("queued", "running")
NEEDS = {"qe": {"pw.x", "pseudopotentials"}, "vasp": {"VASP"}, "pyscf": {"PySCF"}}
PERIODIC = ("qe", "vasp")


class Verdict(NamedTuple):
    """What one worker has, and whether it can do its part."""

    worker: str
    findings: Findings
    works: bool


def check(engine: QueueEngine, seconds: float, code: str | None = None) -> list[Verdict]:
    """Send a probe to each worker, and wait for both. What has not ended by then is withdrawn.

    The CPU worker needs `code`, or else either periodic one.
    """
    engine.check_workers()
    tasks = [
        Task(probe(kind_of(role) == "cpu"), role, {}, 2) for role in ("relaxation", "reference")
    ]
    jobs = [task.job.uuid for task in tasks]
    deadline = time.monotonic() + seconds
    try:
        # As a second try, the CPU job gets two ranks, and so puts the MPI launcher to the test.
        engine.submit(Order("cluster-check", str(uuid4()), tasks, [0, 1]))
        while True:
            reports = engine.reports(jobs)
            if time.monotonic() > deadline or all(
                r.state not in UNDER_WAY for r in reports.values()
            ):
                return [_verdict(engine, task, reports[task.job.uuid], code) for task in tasks]
            time.sleep(0.5)
    finally:
        engine.withdraw(jobs)


def _verdict(engine: QueueEngine, task: Task, report: Report, code: str | None) -> Verdict:
    kind = kind_of(task.role)
    if not (found := engine.outputs.find_one({"uuid": task.job.uuid})):
        cause = report.reason or f"still {report.state} at the time limit. {engine.start_hint}"
        return Verdict(engine.worker(kind), [("job", False, cause)], False)
    has = {name for name, works, _ in found["output"] if works}
    works = kind == "gpu" or any(has >= NEEDS[name] for name in ([code] if code else PERIODIC))
    return Verdict(engine.worker(kind), found["output"], works)
