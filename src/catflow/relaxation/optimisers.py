"""Optimisers for direct forces, as optax transformations over one structure.

The forces are no energy's gradient, so none of these searches along a line.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from catflow.core.errors import InputError, unknown
from catflow.relaxation.springs import Springs

MIN_CURVATURE = 0.25  # of that of the springs


class LBFGSState(NamedTuple):
    """The latest moves and changes of gradient (memory, atoms, 3), newest first."""

    moves: jax.Array
    changes: jax.Array
    last_move: jax.Array
    last_gradient: jax.Array


def lbfgs(memory: int = 10, max_move: float = 0.3) -> optax.GradientTransformation:
    """Limited-memory BFGS (Nocedal and Wright, algorithm 7.4), with moves of at most `max_move` Å.

    Where it has measured no curvature, it assumes that of the structure's present `Springs`.
    A step along which the force hardly stiffened would send later ones far off or uphill, so it
    is given part of the springs' curvature, as in Powell's damping.
    """

    def init(displacement: Any) -> LBFGSState:
        zero, history = jnp.zeros_like(displacement), jnp.zeros((memory, *displacement.shape))
        return LBFGSState(history, history, zero, zero)

    def update(gradient: Any, state: Any, params: Any = None, **extra: Any) -> tuple[Any, Any]:
        move, change = state.last_move, gradient - state.last_gradient
        springs: Springs = extra["springs"]
        expected = springs.times(move)
        ratio = jnp.vdot(move, change) / jnp.maximum(jnp.vdot(move, expected), 1e-20)
        change += jnp.maximum(MIN_CURVATURE - ratio, 0) * expected
        moves = jnp.concatenate([move[None], state.moves[:-1]])
        changes = jnp.concatenate([change[None], state.changes[:-1]])
        step = _limited(-_inverse_hessian_times(gradient, moves, changes, springs), max_move)
        return step, LBFGSState(moves, changes, step, gradient)

    return optax.GradientTransformationExtraArgs(init, update)


def descent(rate: float = 1.0, max_move: float = 1.0) -> optax.GradientTransformation:
    """Follow the force. On the Easy Potential, a rate of 1 jumps to the predicted minimum."""
    return optax.stateless(lambda gradient, _: _limited(-rate * gradient, max_move))


def _inverse_hessian_times(
    vector: jax.Array, moves: jax.Array, changes: jax.Array, springs: Springs
) -> jax.Array:
    products = (moves * changes).sum(axis=(1, 2))
    weights = jnp.where(products > 1e-14, 1 / products, 0.0)

    def newest_to_oldest(q: jax.Array, pair: tuple) -> tuple[jax.Array, jax.Array]:
        move, change, weight = pair
        alpha = weight * (move * q).sum()
        return q - alpha * change, alpha

    def oldest_to_newest(r: jax.Array, pair: tuple) -> tuple[jax.Array, None]:
        move, change, weight, alpha = pair
        return r + (alpha - weight * (change * r).sum()) * move, None

    q, alphas = jax.lax.scan(newest_to_oldest, vector, (moves, changes, weights))
    return jax.lax.scan(
        oldest_to_newest, springs.solve(q), (moves, changes, weights, alphas), reverse=True
    )[0]


def _limited(step: jax.Array, max_move: float) -> jax.Array:
    longest = jnp.linalg.norm(step, axis=-1).max()
    return step * jnp.minimum(1.0, max_move / jnp.maximum(longest, 1e-12))


OPTIMISERS = {
    "lbfgs": lbfgs(),
    "descent": descent(),
    # The paper's. Its weight decay, optax's default, acts on the displacement from the start.
    "adamw": optax.adamw(0.1, b1=0.9, b2=0.99),
}


def get_optimiser(optimiser: str | optax.GradientTransformation) -> optax.GradientTransformation:
    """Look up a name; a transformation is returned as it is."""
    if not isinstance(optimiser, str):
        return optimiser
    if optimiser not in OPTIMISERS:
        raise InputError(unknown("optimiser", optimiser, OPTIMISERS))
    return OPTIMISERS[optimiser]
