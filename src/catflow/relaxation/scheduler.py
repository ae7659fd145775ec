"""Keeping the compiled loop full: a structure that stops is swapped for the next."""

import logging
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import jax
import numpy as np

from catflow.potentials.batch import Batch, Shape, put, shape_for, stack
from catflow.potentials.compilation import padded_size
from catflow.relaxation.device_loop import FAILED, RUNNING, DeviceLoop, Orders, empty_slots
from catflow.relaxation.host_loop import HostLoop
from catflow.relaxation.optimisers import get_optimiser
from catflow.relaxation.protocols import Stage

log = logging.getLogger(__name__)

# A CPU gains nothing from batches that outgrow its cache; an accelerator needs large ones.
CPU_NODES, ACCELERATOR_NODES = 256, 8192
REFILL_SHARE = 1 / 8  # of the atoms in a batch must have stopped before the host steps in


class Frame(NamedTuple):
    """One force call of one structure, in the standard frame."""

    displacement: np.ndarray
    energy: float


class Stop(NamedTuple):
    """Where one structure ended a stage, in the standard frame."""

    status: int
    steps: int
    displacement: np.ndarray
    forces: np.ndarray
    energy: float
    reason: str | None  # if the model gave no answer
    frames: Sequence[Frame] = ()  # if the stage keeps them


def batch_nodes() -> int:
    """How many atoms at once suit the device."""
    return CPU_NODES if jax.default_backend() == "cpu" else ACCELERATOR_NODES


def plan_shapes(structures: Mapping[int, Batch], nodes: int | None = None) -> dict[int, Shape]:
    """A shape for each structure, of about `nodes` atoms or else of what suits the device.

    Outsized structures get their own, to keep the others' small.
    """
    classes: dict[int, dict[int, Batch]] = defaultdict(dict)
    for index, structure in structures.items():
        classes[padded_size(int(structure.size), CPU_NODES, per_doubling=2)][index] = structure
    shapes: dict[int, Shape] = {}
    for members in classes.values():
        shapes |= dict.fromkeys(members, shape_for(list(members.values()), nodes or batch_nodes()))
    return shapes


def run_stage(
    loop: DeviceLoop | HostLoop,
    stage: Stage,
    structures: Mapping[int, Batch],
    max_steps: Mapping[int, int],
    shape: Shape,
) -> Iterator[tuple[int, Stop]]:
    """Yield each structure's index and end, in the order in which they stop.

    If the device runs out of memory, those that have not stopped start again in smaller batches.
    """
    pending = dict(structures)
    try:
        for index, stop in _run_batches(loop, stage, structures, max_steps, shape):
            del pending[index]
            yield index, stop
        return
    except jax.errors.JaxRuntimeError as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
    if len(pending) == shape.slots == 1:
        ((index, structure),) = pending.items()
        zero = np.zeros_like(structure.positions)
        yield index, Stop(FAILED, 0, zero, zero, np.nan, "it does not fit in the device's memory")
        return
    log.warning(
        "a batch of %d atoms does not fit in the device's memory; splitting it", shape.nodes
    )
    for part, smaller in _split(pending, shape.nodes // 2):
        yield from run_stage(loop, stage, part, max_steps, smaller)


def _split(structures: dict[int, Batch], nodes: int) -> Iterator[tuple[dict[int, Batch], Shape]]:
    """Those that fit in `nodes` together, and each of the others alone."""
    fitting = {}
    for index, structure in structures.items():
        alone = shape_for([structure], int(structure.size))
        if alone.nodes <= nodes:
            fitting[index] = structure
        else:
            yield {index: structure}, alone
    if fitting:
        yield fitting, shape_for(list(fitting.values()), nodes)


def _run_batches(
    loop: DeviceLoop | HostLoop,
    stage: Stage,
    structures: Mapping[int, Batch],
    max_steps: Mapping[int, int],
    shape: Shape,
) -> Iterator[tuple[int, Stop]]:
    optimiser = get_optimiser(stage.optimiser)
    waiting = sorted((int(structure.size), index) for index, structure in structures.items())
    occupants: dict[int, int] = {}
    batch, slots = stack([], shape), empty_slots(shape, optimiser)
    limits = np.zeros(shape.slots, np.int32)
    frames: dict[int, list[Frame]] = defaultdict(list)
    while waiting or occupants:
        fresh = np.zeros(shape.slots, bool)
        for slot in np.flatnonzero(batch.size == 0).tolist():
            # The largest that fits goes first, which leaves small ones to fill the gaps.
            fitting = bisect_right(waiting, (shape.nodes - batch.size.sum(), np.inf))
            if not fitting:
                break
            _, index = waiting.pop(fitting - 1)
            put(batch, slot, structures[index])
            occupants[slot], fresh[slot], limits[slot] = index, True, max_steps[index]
        refill_at = batch.size.sum() * (1 - REFILL_SHARE) if waiting else 0
        if stage.keep_frames:
            refill_at = shape.nodes  # so that the loop returns after every step
            before = np.where(fresh[:, None, None], np.float32(0), np.asarray(slots.displacement))
        orders = Orders(fresh, limits, np.float32(stage.fmax), np.int32(refill_at))
        slots = loop.advance(batch, slots, orders, shape, optimiser, occupants)
        status, steps, displacement, forces, energy = jax.device_get(slots[:5])
        if stage.keep_frames:
            for slot, index in occupants.items():
                frames[index].append(Frame(before[slot, : batch.size[slot]].copy(), energy[slot]))
        for slot in [slot for slot in occupants if status[slot] != RUNNING]:
            size, batch.size[slot] = batch.size[slot], 0
            moved, last = displacement[slot, :size].copy(), forces[slot, :size].copy()
            index = occupants.pop(slot)
            ending = float(energy[slot]), loop.reasons.get(index), frames.pop(index, [])
            yield index, Stop(status[slot], int(steps[slot]), moved, last, *ending)
