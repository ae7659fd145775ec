"""What `catflow cluster init` knows of a cluster."""

import os
import re
import shlex
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from catflow.campaigns.engines import slurm
from catflow.campaigns.engines.resources import ClusterSettings, Kind
from catflow.core.errors import InputError, require_positive
from catflow.core.paths import cache_dir, data_dir

MAX_QUEUED = 200  # for each worker
ML_CORES = 4
PASSED_ON = (
    "CATFLOW_PW_X",
    "CATFLOW_PSEUDO_DIR",
    "CATFLOW_VASP",
    "CATFLOW_MPI_LAUNCHER",
    "PMG_VASP_PSP_DIR",
)


@dataclass(frozen=True)
class Site:
    """The options of `catflow cluster init`."""

    project: str
    scheduler: Literal["slurm", "shell"]
    work_dir: Path
    cpu_partition: str | None = None
    gpu_partition: str | None = None
    account: str | None = None
    cores_per_node: int | None = None
    max_hours: float | None = None
    max_jobs: int | None = None
    pre_run: tuple[str, ...] = ()
    poll_seconds: int = 5

    def __post_init__(self) -> None:
        require_positive(self, "cores_per_node", "max_hours", "max_jobs", "poll_seconds")
        # These go into file names, and into scripts that the engines do not quote.
        for name in ("project", "cpu_partition", "gpu_partition", "account"):
            if (value := getattr(self, name)) is not None and not re.fullmatch(
                r"\w[\w.+-]*", value
            ):
                raise InputError(
                    f"the {name} may have only letters, digits and _.+-, not {value!r}"
                )
        if shlex.quote(str(self.work_dir)) != str(self.work_dir):
            raise InputError(
                f"batch scripts cannot name {self.work_dir}: choose a plainer --work-dir"
            )
        if self.scheduler == "shell" and (self.cpu_partition or self.gpu_partition or self.account):
            raise InputError(
                "partitions and accounts need Slurm, and sbatch was not chosen or found"
            )

    def completed(self) -> "Site":
        """With the limits that were not given taken from Slurm."""
        if self.scheduler == "shell":
            return replace(self, max_jobs=self.max_jobs or 1)
        if not slurm.is_here():
            raise InputError("sbatch was not found: run this on the cluster's login node")
        cpu = slurm.partition(self.cpu_partition)
        gpu = slurm.partition(self.gpu_partition) if self.gpu_partition else cpu
        hours = min(filter(None, [cpu.max_hours, gpu.max_hours, ClusterSettings.max_hours]))
        return replace(
            self,
            cores_per_node=self.cores_per_node or cpu.cores_per_node,
            max_hours=self.max_hours or hours,
            max_jobs=self.max_jobs or MAX_QUEUED,
        )

    @property
    def sizing(self) -> dict[str, Any]:
        """The `cluster` settings that are saved with an engine's files."""
        if self.scheduler == "shell":
            return {}
        return {"cores_per_node": self.cores_per_node, "max_nodes": 1, "max_hours": self.max_hours}

    def resources(self, kind: Kind) -> dict[str, Any]:
        """What all of a worker's jobs ask of Slurm, by the names of `sbatch`."""
        wanted: dict[str, Any] = {"partition": self.cpu_partition, "account": self.account}
        wanted |= {"nodes": 1, "ntasks": 1}
        if kind == "gpu":
            wanted["cpus_per_task"] = min(ML_CORES, self.cores_per_node or 1)
            if self.gpu_partition:
                wanted |= {"partition": self.gpu_partition, "gres": "gpu:1"}
        return {key: value for key, value in wanted.items() if value is not None}

    def prelude(self, kind: Kind) -> str:
        """The commands before a job: the user's own, then what finds this catflow and its files."""
        values = {"CATFLOW_CACHE": cache_dir(), "CATFLOW_DATA": data_dir().absolute()}
        values["CATFLOW_RUNS"] = self.work_dir / "runs"
        given = {name: os.environ[name] for name in PASSED_ON if os.environ.get(name)}
        lines = [f"export {name}={shlex.quote(str(v))}" for name, v in (values | given).items()]
        if self.scheduler == "slurm":
            lines.append("unset CATFLOW_RANKS")  # Slurm says how many
        if kind == "cpu":
            lines.append("export JAX_PLATFORMS=cpu")
        path = f'export PATH={shlex.quote(str(Path(sys.executable).parent))}:"$PATH"'
        return "\n".join([*lines, *self.pre_run, path])
