"""BFGS with a dense Hessian, on the flat coordinates of one structure's free atoms."""

from collections.abc import Callable

import numpy as np

MAX_STEPS = 60
MAX_MOVE = 0.15  # Å in one step
WALL = 10.0  # eV/Å², which pushes an atom back that has left the trust radius

Field = Callable[[np.ndarray], np.ndarray]  # from a move to the forces there


def longest(flat: np.ndarray) -> float:
    """The largest of the atoms' moves or forces."""
    return float(np.linalg.norm(flat.reshape(-1, 3), axis=1).max())


def limited(move: np.ndarray, radius: float) -> np.ndarray:
    """The move, scaled down if an atom would go further than `radius`."""
    return move * radius / max(longest(move), radius)


def updated(hessian: np.ndarray, move: np.ndarray, force_drop: np.ndarray) -> np.ndarray:
    """The BFGS update with Powell's damping, which keeps the Hessian positive definite."""
    expected = hessian @ move
    assumed, found = move @ expected, move @ force_drop
    if assumed < 1e-14:
        return hessian
    share = 1.0 if found >= 0.2 * assumed else 0.8 * assumed / (assumed - found)
    drop = share * force_drop + (1 - share) * expected
    return hessian + np.outer(drop, drop) / (move @ drop) - np.outer(expected, expected) / assumed


def descend(field: Field, hessian: np.ndarray, radius: float, fmax: float) -> np.ndarray:
    """Follow the forces from no move until they pass `fmax`, within about `radius` for each atom.

    A soft wall holds the soft moves while the stiff ones go on relaxing.
    """

    def walled(move: np.ndarray) -> np.ndarray:
        atoms = move.reshape(-1, 3)
        beyond = 1 - radius / np.linalg.norm(atoms, axis=1, keepdims=True).clip(radius)
        return field(move) - WALL * (beyond * atoms).ravel()

    move = np.zeros(len(hessian))
    forces = walled(move)
    for _ in range(MAX_STEPS):
        step = limited(np.linalg.solve(hessian, forces), min(MAX_MOVE, radius))
        move, before = move + step, forces
        forces = walled(move)
        if longest(forces) < fmax:
            break
        hessian = updated(hessian, step, before - forces)
    return limited(move, 1.5 * radius)
