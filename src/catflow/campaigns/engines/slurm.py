"""The few questions that catflow asks Slurm itself."""

import os
import re
import shutil
import subprocess
from typing import NamedTuple

from catflow.core.errors import CatflowError, InputError, unknown


class Partition(NamedTuple):
    """What one job can have of a partition."""

    cores_per_node: int
    max_hours: float | None


def is_here() -> bool:
    """Whether this machine can submit to Slurm."""
    return bool(shutil.which("sbatch"))


def refusal(script: str) -> str | None:
    """Why Slurm would not take a script. Nothing is submitted."""
    if not is_here():
        return None
    done = subprocess.run(["sbatch", "--test-only"], input=script, capture_output=True, text=True)
    return " ".join(done.stderr.split()) if done.returncode else None


def queued() -> set[str] | None:
    """The ids of all jobs that are pending or running; None if Slurm does not say."""
    if not is_here():
        return None
    env = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    command = ["squeue", "--all", "--noheader", "--format=%i"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    return None if done.returncode else set(done.stdout.split())


def cluster_name() -> str | None:
    """Which cluster this machine submits to."""
    done = subprocess.run(["scontrol", "show", "config"], capture_output=True, text=True)
    found = re.search(r"^ClusterName\s*= (\S+)", done.stdout, re.MULTILINE)
    return found[1] if found else None


def partition(name: str | None) -> Partition:
    """The limits of a partition, or of the default one. Its smallest node counts."""
    command = ["sinfo", "--noheader", "--exact", "--format=%P %c %Z %l"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise CatflowError(f"sinfo failed: {' '.join(done.stderr.split())}")
    rows = [line.split() for line in done.stdout.splitlines()]
    own = [row for row in rows if (row[0].rstrip("*") == name if name else row[0].endswith("*"))]
    if not own:
        raise InputError(unknown("partition", name or "default", {r[0].rstrip("*") for r in rows}))
    cores = min(int(cpus) // int(threads) for _, cpus, threads, _ in own)
    return Partition(cores, _hours(own[0][3]))


def _hours(limit: str) -> float | None:
    """From `[[DAYS-]HOURS:]MINUTES:SECONDS`."""
    if not limit[0].isdigit():
        return None
    parts = map(int, reversed(limit.replace("-", ":").split(":")))
    return sum(part * unit for part, unit in zip(parts, (1 / 3600, 1 / 60, 1, 24), strict=False))
