"""Optimisers for direct forces, as optax transformations over one structure.

The forces are no energy's gradient, so none of these searches along a line.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from catflow.core.errors import InputError, unknown

MIN_CURVATURE = 0.1  # eV/Å²


class LBFGSState(NamedTuple):
    """The latest moves and changes of gradient (memory, atoms, 3), newest first."""

    moves: jax.Array
    changes: jax.Array
    last_move: jax.Array
    last_gradient: jax.Array


def lbfgs(
    memory: int = 20, stiffness: float = 5.0, max_move: float = 0.2
) -> optax.GradientTransformation:
    """Limited-memory BFGS (Nocedal and Wright, algorithm 7.4), with moves of at most `max_move` Å.

    `stiffness` (eV/Å²) is the curvature assumed before any is measured. A step along which the
    force did not stiffen would point later ones uphill, so it is given a slight curvature.
    """

    def init(displacement: Any) -> LBFGSState:
        zero, history = jnp.zeros_like(displacement), jnp.zeros((memory, *displacement.shape))
        return LBFGSState(history, history, zero, zero)

    def update(gradient: Any, state: Any, params: Any = None) -> tuple[jax.Array, LBFGSState]:
        move, change = state.last_move, gradient - state.last_gradient
        length = jnp.vdot(move, move)
        curvature = jnp.vdot(move, change) / jnp.maximum(length, 1e-20)
        change += jnp.maximum(MIN_CURVATURE - curvature, 0) * move
        moves = jnp.concatenate([move[None], state.moves[:-1]])
        changes = jnp.concatenate([change[None], state.changes[:-1]])
        step = _limited(-_inverse_hessian_times(gradient, moves, changes, stiffness), max_move)
        return step, LBFGSState(moves, changes, step, gradient)

    return optax.GradientTransformation(init, update)


def descent(rate: float = 1.0, max_move: float = 1.0) -> optax.GradientTransformation:
    """Follow the force. On the Easy Potential, a rate of 1 jumps to the predicted minimum."""
    return optax.stateless(lambda gradient, _: _limited(-rate * gradient, max_move))


def _inverse_hessian_times(
    vector: jax.Array, moves: jax.Array, changes: jax.Array, stiffness: float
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
        oldest_to_newest, q / stiffness, (moves, changes, weights, alphas), reverse=True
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
