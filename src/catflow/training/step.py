"""One step of gradient descent, compiled."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from catflow.potentials.architecture import Architecture
from catflow.potentials.batch import Shape
from catflow.potentials.gns import Params, predict_on
from catflow.potentials.neighbours import neighbour_graph
from catflow.training.devices import Devices
from catflow.training.objectives import Example, loss
from catflow.training.recipe import Schedule


class Learner(NamedTuple):
    """What a step changes."""

    step: Any
    params: Params
    optimiser: optax.OptState
    average: Params
    loss_sum: Any  # since the last validation


def new_learner(schedule: Schedule, params: Params) -> Learner:
    """The state before the first step."""
    state = jax.jit(_optimiser(schedule).init)(params)
    return Learner(jnp.int32(0), params, state, params, jnp.float32(0))


def learning_rate(schedule: Schedule) -> optax.Schedule:
    """A linear warm-up, of at most half the steps, and a cosine decay."""
    peak, end = schedule.learning_rate, schedule.decay_steps or schedule.steps
    warmup = min(schedule.warmup_steps, schedule.steps // 2, end // 2)
    return optax.warmup_cosine_decay_schedule(peak / 10, peak, warmup, end, peak / 100)


def compile_step(
    architecture: Architecture, schedule: Schedule, shape: Shape, devices: Devices
) -> Callable[[Learner, Example], Learner]:
    """The step. It uses up the arrays of the learner that it is given."""
    optimiser = _optimiser(schedule)
    gradient_of = devices.mean(jax.value_and_grad(partial(_loss, architecture, schedule, shape)))

    def step(learner: Learner, batches: Example) -> Learner:
        value, gradient = gradient_of(learner.params, batches)
        updates, state = optimiser.update(gradient, learner.optimiser, learner.params)
        params: Any = optax.apply_updates(learner.params, updates)
        # The average forgets quickly at first, or it would hold on to the initial weights.
        decay = jnp.minimum(schedule.ema_decay, (1 + learner.step) / (10 + learner.step))
        average: Any = optax.incremental_update(params, learner.average, 1 - decay)
        return Learner(learner.step + 1, params, state, average, learner.loss_sum + value)

    return jax.jit(step, donate_argnums=0)


def _loss(
    architecture: Architecture, schedule: Schedule, shape: Shape, params: Params, batch: Example
) -> jax.Array:
    graph = neighbour_graph(batch.structure, shape, architecture)
    prediction = predict_on(
        graph, params, batch.structure, architecture, schedule.precision, every_repeat=True
    )
    return loss(prediction, batch, schedule)


def _optimiser(schedule: Schedule) -> optax.GradientTransformation:
    rate, decay = learning_rate(schedule), schedule.weight_decay
    if schedule.optimiser == "muon":
        core = optax.contrib.muon(rate, weight_decay=decay, adam_b2=0.95, consistent_rms=0.2)
    else:
        core = optax.adamw(rate, b1=0.9, b2=0.95, weight_decay=decay)
    return optax.chain(optax.clip_by_global_norm(1.0), core)
