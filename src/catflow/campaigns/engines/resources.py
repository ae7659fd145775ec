"""A cluster's settings, and what each job asks of it."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from catflow.core.errors import require_positive

TARGET_HOURS = 0.5  # short jobs fit the gaps in a queue
SAFETY = 4  # the cost estimate can be off by a factor of 2.4, and cores do not scale perfectly
START_MINUTES = 15
ML_SECONDS_PER_ATOM = 0.25  # 100 steps of a model that is 25 times as slow as the starter on a CPU

Kind = Literal["gpu", "cpu"]


@dataclass(frozen=True)
class ClusterSettings:
    """docs/cluster.md explains each key."""

    project: str | None = None
    launchpad: str | None = None
    gpu_worker: str | None = None
    cpu_worker: str | None = None
    cores_per_node: int | None = None
    max_nodes: int = 1
    max_hours: float = 24
    slurm_name: str | None = None
    lost_after_seconds: float = 300
    check_programs: bool = True

    def __post_init__(self) -> None:
        require_positive(self, "cores_per_node", "max_nodes", "max_hours", "lost_after_seconds")


class Request(NamedTuple):
    """An allocation. An ML job keeps its worker's own nodes and ranks."""

    kind: Kind
    minutes: int
    nodes: int | None = None
    ranks: int | None = None

    @property
    def time(self) -> str:
        """As Slurm takes it."""
        return f"{self.minutes // 60}:{self.minutes % 60:02}:00"


def request(
    cluster: ClusterSettings, kind: Kind, atoms: int, core_hours: float, tries: int
) -> Request:
    """Each failed try doubles the time and the ranks, and with them the memory."""
    boost = 2**tries
    nodes, ranks, hours = None, None, atoms * ML_SECONDS_PER_ATOM / 3600
    if kind == "cpu":
        per_node = cluster.cores_per_node or 1
        useful = min(core_hours / TARGET_HOURS, 2 * atoms)
        ranks = min(boost * 2 ** math.ceil(math.log2(max(useful, 1))), per_node)
        needed = math.ceil(SAFETY * boost * core_hours / (cluster.max_hours * per_node))
        nodes = max(1, min(needed, cluster.max_nodes)) if ranks == per_node else 1
        hours = SAFETY * core_hours / (nodes * ranks)
        ranks *= nodes
    minutes = min(boost * (START_MINUTES + 60 * hours), 60 * cluster.max_hours)
    return Request(kind, max(1, int(minutes)), nodes, ranks)
