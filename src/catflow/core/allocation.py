"""The cores, memory and time that this process has been given, by the user or by a queue."""

import os
import shlex
import shutil
import subprocess
import time
from functools import cache

import psutil

from catflow.core.errors import InputError

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # MPI ranks fill the cores


def ranks() -> int:
    """MPI ranks for a DFT run: `CATFLOW_RANKS`, Slurm's tasks, or the cores of this process."""
    if given := _whole_number("CATFLOW_RANKS") or _whole_number("SLURM_NTASKS"):
        return given
    cores = psutil.cpu_count(logical=False) or 1
    return min(cores, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else cores


def megabytes() -> int | None:
    """The memory that Slurm has granted on this node, if it keeps count."""
    if each := _whole_number("SLURM_MEM_PER_CPU"):
        return each * (_whole_number("SLURM_CPUS_ON_NODE") or ranks())
    return int(os.environ.get("SLURM_MEM_PER_NODE") or 0) or None  # 0 stands for all of it


def launcher(path: str | None = None) -> list[str]:
    """The words before an MPI program, looked up on `path`; none if it runs serially."""
    words = shlex.split(os.environ.get("CATFLOW_MPI_LAUNCHER", "mpirun -np"))
    is_parallel = ranks() > 1 and words and shutil.which(words[0], path=path)
    return [*words, str(ranks())] if is_parallel else []


def kpoint_pools(n_ranks: int, kpoints: int) -> int:
    """As many pools as divide the ranks evenly: they scale better than plane waves do."""
    return max(pools for pools in range(1, min(n_ranks, kpoints) + 1) if n_ranks % pools == 0)


def seconds_left() -> float | None:
    """Until the queue ends this job, if that is known: `CATFLOW_DEADLINE` is a Unix time."""
    deadline = _whole_number("CATFLOW_DEADLINE") or _whole_number("SLURM_JOB_END_TIME")
    if deadline is None and (job := os.environ.get("SLURM_JOB_ID")):
        deadline = _slurm_deadline(job)
    return None if deadline is None else deadline - time.time()


@cache
def _slurm_deadline(job: str) -> int | None:
    """Slurm sets `SLURM_JOB_END_TIME` only from release 23.02 on."""
    if not shutil.which("squeue"):
        return None
    command = ["squeue", "--noheader", f"--jobs={job}", "--format=%e"]
    env = os.environ | {"SLURM_TIME_FORMAT": "%s"}
    end = subprocess.run(command, env=env, capture_output=True, text=True).stdout.strip()
    return int(end) if end.isdecimal() else None


def _whole_number(name: str) -> int | None:
    setting = os.environ.get(name)
    if setting and (not setting.isdecimal() or int(setting) < 1):
        raise InputError(f"{name} must be a whole number above zero, not {setting!r}")
    return int(setting) if setting else None
