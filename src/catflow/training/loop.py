"""The training loop for one network."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import safetensors.numpy

from catflow.core.errors import CatflowError
from catflow.core.paths import replacing
from catflow.core.progress import progress_bar
from catflow.potentials.architecture import Architecture
from catflow.potentials.checkpoint import Objective
from catflow.potentials.gns import Params
from catflow.structures.system import System
from catflow.training import batches, objectives
from catflow.training.corpus import Mapper
from catflow.training.curves import COLUMNS, write_curves
from catflow.training.devices import Devices, is_first_host
from catflow.training.memory import Prepared, all_cores
from catflow.training.objectives import UNITS, Example
from catflow.training.recipe import Schedule
from catflow.training.splits import Split
from catflow.training.step import Learner, compile_step, new_learner
from catflow.training.validation import validator

log = logging.getLogger(__name__)


class Task(NamedTuple):
    """All that decides how a network is trained, but for its first weights."""

    objective: Objective
    architecture: Architecture
    schedule: Schedule
    data: Split
    element_energies: dict[str, float]
    seed: int


class State(NamedTuple):
    """All that is needed to go on after an interruption."""

    learner: Learner
    used: np.ndarray  # (lanes,) examples that each lane has drawn
    curves: np.ndarray  # (validations, COLUMNS)
    best: Params


def fit(task: Task, params: Params, saved: Path) -> tuple[Params, dict[str, float]]:
    """Return the best averaged weights, and their errors on the validation set.

    The state is written to `saved` at each validation, and the same call goes on from there.
    """
    schedule, lanes = task.schedule, task.schedule.batches_per_step
    devices = Devices(lanes)
    with all_cores(len(task.data.learned) * schedule.in_memory) as mapper:
        shape = task.data.shape(task.architecture.cutoff, schedule.batch_atoms, mapper)
        drawing = _drawing(task, mapper)
    held_out = batches.sample(task.data.validation, schedule.validation_size)
    validate = validator(task.architecture, shape, map(_preparing(task), held_out))
    step = compile_step(task.architecture, schedule, shape, devices)
    state = State(
        new_learner(schedule, params), np.zeros(lanes), np.zeros((0, len(COLUMNS))), params
    )
    if saved.exists():
        state = _load(state, saved)
    streams = [
        batches.lane(drawing, shape, lane, lanes, int(state.used[lane]))
        for lane in devices.own_lanes
    ]
    done = int(state.learner.step)
    if devices.mesh.size > 1 and is_first_host():
        log.info("%s: training on %d devices", task.objective, devices.mesh.size)
    with progress_bar(f"Training {task.objective}", schedule.steps - done, "steps") as bar:
        while done < schedule.steps and not _has_stalled(state.curves, schedule):
            learner = devices.everywhere(state.learner._replace(loss_sum=np.float32(0)))
            count = min(schedule.validate_every, schedule.steps - done)
            for _ in range(count):
                own, used = zip(*map(next, streams), strict=True)
                learner = step(learner, devices.spread(own))
                bar.update()
            done += count
            state = state._replace(learner=jax.device_get(learner), used=devices.gathered(used))
            errors = validate(state.learner.average)
            # All hosts take the first's figures, so that they stop together.
            row = [done, state.learner.loss_sum / count, errors["force_mae"], errors["energy_mae"]]
            state = _with_validation(task, state, devices.gathered(row)[: len(row)])
            if is_first_host():
                _save(state, saved)
                write_curves(state.curves, saved.parent, UNITS[task.objective])
    return state.best, validate(state.best)


def _preparing(task: Task) -> Callable[[System], Example]:
    cutoff, offsets = task.architecture.cutoff, task.element_energies
    return partial(objectives.example, task.objective, cutoff=cutoff, offsets=offsets)


def _drawing(task: Task, mapper: Mapper) -> Callable[[int], Example]:
    """From the number of a draw to its example."""
    schedule, prepare = task.schedule, _preparing(task)
    corpora = task.data.training, task.data.replay
    training, replay = (Prepared(c, prepare, mapper) if schedule.in_memory else c for c in corpora)

    def example(draw: int) -> Example:
        item: Any = batches.drawn(training, replay, schedule.replay_share, task.seed, draw)
        found = item if schedule.in_memory else prepare(item)
        if task.objective == "easy":
            rng = np.random.default_rng([task.seed, draw])
            return objectives.towards_minimum(found, schedule, rng)
        return found

    return example


def _with_validation(task: Task, state: State, row: np.ndarray) -> State:
    step, mean_loss, error, _ = row
    if is_first_host():
        message = "%s step %d: loss %.4f, validation force MAE %.4f"
        log.info(message, task.objective, step, mean_loss, error)
    if not np.isfinite(row).all():
        raise CatflowError(f"training diverged by step {step:.0f}; lower the learning_rate")
    if task.schedule.patience is None or error < state.curves[:, 2].min(initial=np.inf):
        state = state._replace(best=state.learner.average)
    return state._replace(curves=np.vstack([state.curves, row]))


def _has_stalled(curves: np.ndarray, schedule: Schedule) -> bool:
    if schedule.patience is None or not len(curves):
        return False
    return bool(len(curves) - 1 - curves[:, 2].argmin() >= schedule.patience)


def _save(state: State, path: Path) -> None:
    leaves = {str(index): np.array(leaf) for index, leaf in enumerate(jax.tree.leaves(state))}
    with replacing(path) as scratch:
        safetensors.numpy.save_file(leaves, scratch)


def _load(like: State, path: Path) -> State:
    leaves = safetensors.numpy.load_file(path)
    return jax.tree.unflatten(
        jax.tree.structure(like), [leaves[str(i)] for i in range(len(leaves))]
    )
