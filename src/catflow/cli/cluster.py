"""`catflow cluster`."""

import logging
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from catflow.cli.options import Assignments, Force
from catflow.core.errors import InputError

log = logging.getLogger(__name__)

cluster = typer.Typer(no_args_is_help=True, help="Set up jobflow-remote and FireWorks.")


@cluster.command()
def init(
    project: Annotated[str, Option(help="The jobflow-remote project's name.")] = "catflow",
    scheduler: Annotated[
        Literal["slurm", "shell"] | None, Option(help="By default Slurm, if it is here.")
    ] = None,
    cpu_partition: Annotated[str | None, Option(help="For DFT; by default Slurm's own.")] = None,
    gpu_partition: Annotated[str | None, Option(help="For ML; without it, ML uses CPUs.")] = None,
    account: Annotated[str | None, Option(help="The account that pays.")] = None,
    work_dir: Annotated[
        Path | None, Option(file_okay=False, help="A folder that all nodes see, such as scratch.")
    ] = None,
    cores_per_node: Annotated[int | None, Option(help="By default, what Slurm says.")] = None,
    max_hours: Annotated[float | None, Option(help="The longest job; at most 24 if unset.")] = None,
    max_jobs: Annotated[
        int | None, Option(help="Queued at once by each worker: 200, or 1 without Slurm.")
    ] = None,
    pre_run: Annotated[
        list[str] | None, Option(help="A command before each job; repeatable.")
    ] = None,
    poll_seconds: Annotated[int, Option(help="How often the engines look for work.")] = 5,
    force: Force = False,
) -> None:
    """Write a jobflow-remote project and FireWorks' files, for a GPU worker and a CPU worker."""
    from catflow.campaigns.cluster.setup import initialise
    from catflow.campaigns.cluster.site import Site
    from catflow.campaigns.engines import slurm
    from catflow.campaigns.store import open_store
    from catflow.core.paths import home_dir

    site = Site(
        project=project,
        scheduler=scheduler or ("slurm" if slurm.is_here() else "shell"),
        work_dir=(work_dir or home_dir() / "cluster").expanduser().absolute(),
        cpu_partition=cpu_partition,
        gpu_partition=gpu_partition,
        account=account,
        cores_per_node=cores_per_node,
        max_hours=max_hours,
        max_jobs=max_jobs,
        pre_run=tuple(pre_run or ()),
        poll_seconds=poll_seconds,
    ).completed()
    with open_store() as store:
        print("\n".join(f"Wrote {path}" for path in initialise(site, store, force)))
        if not store.is_shared:
            print(
                "The private database keeps running on this machine. FireWorks' workers on "
                "other nodes cannot reach it: they need CATFLOW_MONGO_URI."
            )
    print(f"Next: jf -p {project} runner start, and catflow cluster check --project {project}")


@cluster.command()
def check(
    engine: Annotated[Literal["jobflow-remote", "fireworks"], Option()] = "jobflow-remote",
    project: Annotated[str | None, Option(help="The jobflow-remote project's name.")] = None,
    code: Annotated[
        Literal["qe", "vasp", "pyscf"] | None,
        Option(help="What the CPU worker needs; by default pw.x or VASP."),
    ] = None,
    minutes: Annotated[float, Option(min=0, help="How long to wait for the queue.")] = 15,
    assignments: Assignments = None,
) -> None:
    """Send a tiny job to each worker, and report its GPU, pw.x, VASP and PySCF."""
    from catflow.campaigns.cluster import check as probing
    from catflow.campaigns.engines.interface import open_engine
    from catflow.campaigns.engines.queues import QueueEngine
    from catflow.campaigns.store import open_store
    from catflow.core.config import changed, parse_changes

    settings = changed({"cluster": {}}, parse_changes(assignments, **{"cluster.project": project}))
    if len(settings) > 1 or not isinstance(settings["cluster"], dict):
        raise InputError("only keys such as cluster.cpu_worker can be set here")
    with open_store() as store, open_engine(store, engine, settings["cluster"]) as queue:
        assert isinstance(queue, QueueEngine)
        log.info("Waiting for a job on each worker. %s", queue.start_hint)
        verdicts = probing.check(queue, 60 * minutes, code)
    for worker, findings, works in verdicts:
        print(f"Worker {worker}: {'ready' if works else 'NOT READY'}")
        for name, is_there, details in findings:
            print(f"  {name:<18}{'yes' if is_there else 'no':<5}{details}")
    if not all(verdict.works for verdict in verdicts):
        raise typer.Exit(1)
