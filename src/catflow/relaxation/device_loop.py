"""The compiled loop: neighbour search, network and optimiser for every slot of a batch."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jraph
import numpy as np
import optax

from catflow.potentials.architecture import Architecture, Precision
from catflow.potentials.batch import Array, Batch, Shape
from catflow.potentials.checkpoint import Checkpoint
from catflow.potentials.compilation import padded_size
from catflow.potentials.gns import Params, predict_on
from catflow.potentials.neighbours import neighbour_graph
from catflow.relaxation.springs import find_springs

RUNNING, CONVERGED, MAX_STEPS, FAILED = range(4)
STEPS_PER_CALL = 50  # so that the host can show progress and answer Ctrl-C
# Operations in each of some tens of steps that together take as long as a compilation.
CPU_OPERATIONS, ACCELERATOR_OPERATIONS = 1e10, 1e13


class Slots(NamedTuple):
    """The state of each slot. `forces` and `energy` of a stopped slot belong to its positions."""

    status: Array  # (slots,)
    steps: Array  # (slots,)
    displacement: Array  # (slots, width, 3) from the start
    forces: Array  # (slots, width, 3)
    energy: Array  # (slots,)
    optimiser: Any  # each leaf (slots, ...)


class Orders(NamedTuple):
    """What the host asks of one call."""

    fresh: Array  # (slots,) which slots hold a new structure
    max_steps: Array  # (slots,)
    fmax: Array
    refill_at: Array  # return once no more than this many atoms are still moving


def empty_slots(shape: Shape, optimiser: optax.GradientTransformation) -> Slots:
    """Zeros in the form of the state, to be marked fresh."""
    form = jax.eval_shape(partial(_fresh_slots, shape, optimiser))
    return jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), form)


class DeviceLoop:
    """A GNS on the device, as the scheduler drives it."""

    def __init__(self, checkpoint: Checkpoint, precision: Precision) -> None:
        self.params, self.architecture = jax.device_put(checkpoint.params), checkpoint.architecture
        self.precision = precision
        # Idle nodes cost as much as real ones. Fewer than these are not worth compiling away.
        worth = CPU_OPERATIONS if jax.default_backend() == "cpu" else ACCELERATOR_OPERATIONS
        self.grain = padded_size(int(worth / self.architecture.operations), smallest=4)
        self.reasons: dict[int, str] = {}  # stays empty, as a network always answers

    def advance(
        self,
        batch: Batch,
        slots: Slots,
        orders: Orders,
        shape: Shape,
        optimiser: optax.GradientTransformation,
        occupants: Mapping[int, int],
    ) -> Slots:
        """Run the compiled loop, on no more nodes than the batch needs."""
        needed = math.ceil(batch.size.sum() / self.grain) * self.grain
        shape = shape._replace(nodes=min(shape.nodes, needed))
        orders = orders._replace(refill_at=np.int32(max(orders.refill_at, needed - self.grain)))
        network = self.architecture, self.precision
        return advance(self.params, batch, slots, orders, shape, *network, optimiser)


@partial(jax.jit, static_argnames=("shape", "architecture", "precision", "optimiser"))
def advance(
    params: Params,
    batch: Batch,
    slots: Slots,
    orders: Orders,
    shape: Shape,
    architecture: Architecture,
    precision: Precision,
    optimiser: optax.GradientTransformation,
) -> Slots:
    """Relax until enough structures have stopped for a refill to be worth it."""

    def go_on(carry: tuple[jax.Array, Slots]) -> jax.Array:
        count, slots = carry
        moving = (batch.size * _running(slots, batch)).sum()
        return (count == 0) | ((count < STEPS_PER_CALL) & (moving > orders.refill_at))

    def step(carry: tuple[jax.Array, Slots]) -> tuple[jax.Array, Slots]:
        count, slots = carry
        moved = batch._replace(positions=batch.positions + slots.displacement)
        graph = neighbour_graph(moved, shape, architecture)
        (forces,), (energy,) = predict_on(graph, params, moved, architecture, precision)
        return count + 1, take_step(slots, forces, energy, graph, batch, orders, optimiser)

    slots = refresh(slots, orders, shape, optimiser)
    return jax.lax.while_loop(go_on, step, (jnp.int32(0), slots))[1]


def refresh(
    slots: Slots, orders: Orders, shape: Shape, optimiser: optax.GradientTransformation
) -> Slots:
    """Start afresh the slots that hold a new structure."""
    return _choose(orders.fresh, _fresh_slots(shape, optimiser), slots)


def take_step(
    slots: Slots,
    forces: Array,
    energy: Array,
    graph: jraph.GraphsTuple,
    batch: Batch,
    orders: Orders,
    optimiser: optax.GradientTransformation,
) -> Slots:
    """Given the forces at their positions, stop or move each of the running slots."""
    gradient = jnp.where(batch.free[..., None], -forces, 0.0)
    fmax = jnp.linalg.norm(gradient, axis=-1).max(axis=-1)
    status = jnp.select(
        [~jnp.isfinite(fmax + energy), fmax < orders.fmax, slots.steps >= orders.max_steps],
        [FAILED, CONVERGED, MAX_STEPS],
        RUNNING,
    )
    evaluated = slots._replace(status=status.astype(jnp.int32), forces=forces, energy=energy)
    update = jax.vmap(optax.with_extra_args_support(optimiser).update)
    springs = find_springs(graph, batch)
    move, state = update(gradient, slots.optimiser, slots.displacement, springs=springs)
    stepped = evaluated._replace(
        steps=slots.steps + 1,
        displacement=slots.displacement + jnp.where(batch.free[..., None], move, 0.0),
        optimiser=state,
    )
    return _choose(_running(slots, batch), _choose(status == RUNNING, stepped, evaluated), slots)


def _running(slots: Slots, batch: Batch) -> jax.Array:
    return (slots.status == RUNNING) & (batch.size > 0)


def _fresh_slots(shape: Shape, optimiser: optax.GradientTransformation) -> Slots:
    count, vectors = (
        jnp.zeros(shape.slots, jnp.int32),
        jnp.zeros((shape.slots, shape.width, 3), jnp.float32),
    )
    energy = jnp.zeros(shape.slots, jnp.float32)
    return Slots(
        count + RUNNING, count, vectors, vectors, energy, jax.vmap(optimiser.init)(vectors)
    )


def _choose(condition: jax.Array, chosen: Slots, otherwise: Slots) -> Slots:
    def where(a: jax.Array, b: jax.Array) -> jax.Array:
        return jnp.where(condition.reshape(-1, *[1] * (a.ndim - 1)), a, b).astype(b.dtype)

    return jax.tree.map(where, chosen, otherwise)
