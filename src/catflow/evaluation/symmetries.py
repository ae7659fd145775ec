"""Changes to a structure that leave its physics alone.

Each takes a system and its answer, and returns the changed system and the answer that is due.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from catflow.potentials.backends import Answer
from catflow.structures.system import System

Case = tuple[System, Answer]
Symmetry = Callable[[System, Answer, Generator], Case]


def translated(system: System, answer: Answer, rng: Generator) -> Case:
    """All atoms moved together."""
    return system.at(system.positions + rng.uniform(-5, 5, 3)), answer


def rotated(system: System, answer: Answer, rng: Generator) -> Case:
    """Atoms and cell turned together."""
    turn = Rotation.random(rng=rng).as_matrix()
    turned = replace(system.at(system.positions @ turn), cell=system.cell @ turn)
    return turned, answer._replace(forces=answer.forces @ turn)


def permuted(system: System, answer: Answer, rng: Generator) -> Case:
    """The atoms in another order."""
    order = rng.permutation(len(system))
    return _take(system, order), answer._replace(forces=answer.forces[order])


def other_images(system: System, answer: Answer, rng: Generator) -> Case:
    """Each atom moved by lattice vectors of its own."""
    shifts = rng.integers(-3, 4, (len(system), 3)) * system.pbc
    return system.at(system.positions + shifts @ system.cell), answer


def supercell(system: System, answer: Answer, rng: Generator) -> Case:
    """The cell doubled along its first two vectors, where those are periodic."""
    repeats = 1 + system.pbc * np.array([1, 1, 0])
    shifts = np.array(list(product(*map(range, repeats)))) @ system.cell
    order = np.tile(np.arange(len(system)), len(shifts))
    large = _take(system, order).at((shifts[:, None] + system.positions).reshape(-1, 3))
    due = Answer(answer.energy * len(shifts), answer.forces[order])
    return replace(large, cell=system.cell * repeats[:, None]), due


def _take(system: System, order: np.ndarray) -> System:
    arrays = {n: getattr(system, n)[order] for n in ("numbers", "positions", "tags", "fixed")}
    return replace(system, reference=None, **arrays)


ALL: dict[str, Symmetry] = {
    "translation": translated,
    "rotation": rotated,
    "permutation": permuted,
    "periodic image": other_images,
    "supercell": supercell,
}
