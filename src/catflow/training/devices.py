"""Data parallelism: each device takes some of a step's batches, and all hold the same weights."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from catflow.core.errors import InputError, one_line

log = logging.getLogger(__name__)

AXIS = "batches"


def join_hosts(coordinator: str | None, hosts: int | None, host: int | None) -> None:
    """Connect to the other hosts. Under Slurm or Open MPI, JAX finds out what is not given."""
    try:
        jax.distributed.initialize(coordinator, hosts, host)
    except ValueError as error:
        raise InputError(
            "the other hosts cannot be found; outside Slurm and Open MPI give --coordinator, "
            f"--hosts and --host ({one_line(error)})"
        ) from None


def is_first_host() -> bool:
    """Whether this is the host that writes files."""
    return jax.process_index() == 0


class Devices:
    """The most devices that share `lanes` batches evenly."""

    def __init__(self, lanes: int) -> None:
        available = jax.device_count()
        count = max(n for n in range(1, available + 1) if lanes % n == 0)
        if count < available:
            problem = f"batches_per_step is {lanes}, which {available} devices cannot share evenly"
            if jax.process_count() > 1:
                raise InputError(problem)
            log.warning("%s; using %d", problem, count)
        self.mesh = Mesh(np.array(jax.devices()[:count]), (AXIS,))
        each = lanes // jax.process_count()
        self.own_lanes = range(jax.process_index() * each, (jax.process_index() + 1) * each)

    def everywhere(self, tree: Any) -> Any:
        """A copy on every device of what every host has."""
        return self._placed(jax.device_get(tree), PartitionSpec())

    def spread(self, batches: Sequence[Any]) -> Any:
        """The batches of this host's lanes, as its part of arrays (lanes, ...)."""
        return self._placed(jax.tree.map(lambda *own: np.stack(own), *batches), PartitionSpec(AXIS))

    def mean(self, function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
        """Turn `function(params, batch)` into its mean over the batches from `spread`."""

        def on_device(params: Any, batches: Any) -> Any:
            def add(total: Any, batch: Any) -> tuple[Any, None]:
                return jax.tree.map(jax.numpy.add, total, function(params, batch)), None

            first = jax.tree.map(lambda leaf: leaf[0], batches)
            zero = jax.tree.map(jax.numpy.zeros_like, jax.eval_shape(function, params, first))
            total, count = jax.lax.scan(add, zero, batches)[0], len(jax.tree.leaves(batches)[0])
            return jax.lax.pmean(jax.tree.map(lambda leaf: leaf / count, total), AXIS)

        whole, parts = PartitionSpec(), PartitionSpec(AXIS)
        return jax.shard_map(
            on_device, mesh=self.mesh, in_specs=(whole, parts), out_specs=whole, check_vma=False
        )

    def gathered(self, own: Sequence[float]) -> np.ndarray:
        """Every host's values, end to end. They travel as bytes, since JAX would round them."""
        raw = np.array(own, np.float64).view(np.uint8)
        return np.array(multihost_utils.process_allgather(raw, tiled=True)).view(np.float64)

    def _placed(self, tree: Any, spec: PartitionSpec) -> Any:
        return jax.make_array_from_process_local_data(NamedSharding(self.mesh, spec), tree)
