"""The training loop for one network."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import safetensors.numpy

from catflow.core.errors import CatflowError
from catflow.core.hashing import digest
from catflow.core.paths import replacing
from catflow.core.progress import progress_bar
from catflow.potentials.architecture import Architecture
from catflow.potentials.batch import Shape, shape_for
from catflow.potentials.checkpoint import Objective
from catflow.potentials.gns import Params, predict
from catflow.training.batches import collate, groups, shuffled_forever
from catflow.training.objectives import Example, loss, towards_minimum
from catflow.training.recipe import Schedule

log = logging.getLogger(__name__)


class TrainState(NamedTuple):
    """All that is needed to go on after an interruption."""

    step: Any
    params: Params
    optimiser: optax.OptState
    average: Params
    best: Params
    best_error: Any
    best_step: Any


def fit(
    objective: Objective,
    architecture: Architecture,
    schedule: Schedule,
    params: Params,
    training: Sequence[Example],
    validation: Sequence[Example],
    seed: int,
    folder: Path,
) -> tuple[Params, dict[str, float]]:
    """Return the averaged weights with the lowest validation force error, and their errors.

    The state is kept in `folder` at each validation, and the same call goes on from there.
    """
    shape = shape_for([e.structure for e in (*training, *validation)], schedule.batch_atoms)
    optimiser = _optimiser(schedule)
    update = jax.jit(partial(_update, optimiser, architecture, schedule, shape))
    evaluate = _evaluator(architecture, shape, validation)
    state = TrainState(np.int32(0), params, optimiser.init(params), params, params, np.inf, 0)
    run = digest(asdict(architecture), asdict(schedule), seed, [e.energy for e in training])
    saved = folder / f"state-{run[:8]}.safetensors"
    if saved.exists():
        state = _load(state, saved)
    done, losses = int(state.step), []
    batches = islice(groups(shuffled_forever(training, seed), shape), done, schedule.steps)
    with progress_bar(f"Training {objective}", schedule.steps - done, "steps") as bar:
        for step, group in enumerate(batches, done + 1):
            if objective == "easy":
                rng = np.random.default_rng([seed, step, 1])
                group = [towards_minimum(example, schedule, rng) for example in group]
            *changed, value = update(*state[:4], collate(group, shape))
            state = TrainState(*changed, *state[4:])  # type: ignore[call-arg]
            losses.append(value)
            bar.update()
            if step % schedule.validate_every and step < schedule.steps:
                continue
            mean_loss, error = np.mean(jax.device_get(losses)), evaluate(state.average)["force_mae"]
            losses.clear()
            log.info(
                "%s step %d: loss %.4f, validation force MAE %.4f",
                objective,
                step,
                mean_loss,
                error,
            )
            if not np.isfinite(mean_loss + error):
                raise CatflowError(f"training diverged by step {step}; lower the learning_rate")
            if error < state.best_error:
                state = state._replace(best=state.average, best_error=error, best_step=step)
            _save(state, saved)
            if step - state.best_step >= schedule.patience * schedule.validate_every:
                break
    return jax.device_get(state.best), evaluate(state.best)


def _optimiser(schedule: Schedule) -> optax.GradientTransformation:
    peak, decay = schedule.learning_rate, schedule.weight_decay
    warmup = min(schedule.warmup_steps, schedule.steps // 2)
    rate = optax.warmup_cosine_decay_schedule(peak / 10, peak, warmup, schedule.steps, peak / 100)
    if schedule.optimiser == "muon":
        core = optax.contrib.muon(rate, weight_decay=decay, adam_b2=0.95, consistent_rms=0.2)
    else:
        core = optax.adamw(rate, b1=0.9, b2=0.95, weight_decay=decay)
    return optax.chain(optax.clip_by_global_norm(1.0), core)


def _update(
    optimiser: optax.GradientTransformation,
    architecture: Architecture,
    schedule: Schedule,
    shape: Shape,
    step: jax.Array,
    params: Params,
    optimiser_state: optax.OptState,
    average: Params,
    batch: Example,
) -> tuple[jax.Array, Any, optax.OptState, Any, jax.Array]:
    def batch_loss(params: Params) -> jax.Array:
        return loss(predict(params, batch.structure, shape, architecture, True), batch, schedule)

    value, gradient = jax.value_and_grad(batch_loss)(params)
    updates, optimiser_state = optimiser.update(gradient, optimiser_state, params)
    updated = optax.apply_updates(params, updates)
    # The average forgets quickly at first, or it would hold on to the random initial weights.
    decay = jnp.minimum(schedule.ema_decay, (1 + step) / (10 + step))
    return (
        step + 1,
        updated,
        optimiser_state,
        optax.incremental_update(updated, average, 1 - decay),
        value,
    )


def _evaluator(
    architecture: Architecture, shape: Shape, examples: Sequence[Example]
) -> Callable[[Params], dict[str, float]]:
    """Errors on free atoms, per component, beside the error of predicting zero."""
    batches = [collate(group, shape) for group in groups(examples, shape)]
    network = jax.jit(partial(predict, shape=shape, architecture=architecture))

    def evaluate(params: Params) -> dict[str, float]:
        forces, targets, energies = [], [], []
        for batch in batches:
            predicted = jax.device_get(network(params, batch.structure))
            forces.append(predicted.forces[0][batch.structure.free])
            targets.append(batch.forces[batch.structure.free])
            energies.append((predicted.energy[0] - batch.energy)[batch.structure.size > 0])
        target = np.concatenate(targets)
        return {
            "force_mae": float(np.abs(np.concatenate(forces) - target).mean()),
            "force_mae_of_zero": float(np.abs(target).mean()),
            "energy_mae": float(np.abs(np.concatenate(energies)).mean()),
        }

    return evaluate


def _save(state: TrainState, path: Path) -> None:
    leaves = {str(index): np.array(leaf) for index, leaf in enumerate(jax.tree.leaves(state))}
    with replacing(path) as scratch:
        safetensors.numpy.save_file(leaves, scratch)


def _load(like: TrainState, path: Path) -> TrainState:
    leaves = safetensors.numpy.load_file(path)
    return jax.tree.unflatten(
        jax.tree.structure(like), [leaves[str(i)] for i in range(len(leaves))]
    )
