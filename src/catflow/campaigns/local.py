"""The local engine: jobflow's own runner, one job after another in this process."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

from jobflow import Job, JobStore, run_locally
from maggma.stores import MongoStore
from pymongo.errors import PyMongoError
from tqdm import tqdm

from catflow.campaigns import attempts
from catflow.campaigns.collect import collect, collect_jobs
from catflow.campaigns.store import CLIENT_OPTIONS, Store
from catflow.core.errors import InputError, one_line
from catflow.core.paths import home_dir, safe_name
from catflow.flows.documents import SinglePointDoc

log = logging.getLogger(__name__)


def run_jobs(
    store: Store, campaign: str, jobs: Sequence[Job], claims: Mapping[str, str], bar: tqdm
) -> None:
    """Run jobs, parents first, and collect each as it ends. `claims` gives each key's job."""
    results = Counter(claims.values())
    crashed: set[str] = set()
    try:
        for job in jobs:
            if not crashed.intersection(job.input_uuids):
                try:
                    _report(job, run_job(store, campaign, job))
                except (InputError, PyMongoError):
                    raise  # something is wrong with the set-up, and would be for every job
                except Exception as error:
                    reason = f"the job crashed: {type(error).__name__}: {one_line(error)}"
                    log.warning("%s: %s", job.name, reason)
                    attempts.close(
                        store, {"job": job.uuid}, "failed", reason=reason, transient=True
                    )
                    crashed.add(job.uuid)
                collect_jobs(store, [job.uuid])
            bar.update(results[job.uuid])
    finally:
        collect(store)  # an interruption may have come between a job and its collection
        attempts.close(store, {"job": {"$in": list(results)}}, "lost")


def run_job(store: Store, campaign: str, job: Job) -> Any:
    """Run one job in the campaign's folder, and return its output."""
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


def _report(job: Job, output: Any) -> None:
    if not isinstance(output, SinglePointDoc):
        log.info("Relaxed %d structures", len(output.relaxations))
    elif output.status == "converged":
        log.info("%s: %.3f eV in %.0f s", job.name, output.energy, output.run["seconds"])
    else:
        where = f" (see {output.run['folder']})" if output.run else ""
        log.warning("%s: %s%s", job.name, output.reason, where)
