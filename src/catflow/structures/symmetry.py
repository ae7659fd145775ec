"""The symmetry of a slab's surface, and the distances that it makes equal."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from catflow.structures.geometry import reduced_cell
from catflow.structures.surface import periodic_box, standard_rotation
from catflow.structures.system import System

TOLERANCE = 0.05  # Å by which an atom may miss its image, as those of a relaxed slab do


@dataclass(frozen=True, eq=False)
class SurfaceSymmetry:
    """The operations that map a slab, its fixed atoms and its periodic cell onto themselves."""

    slab: System
    rotations: np.ndarray  # (g, 3, 3), to multiply rows of positions from the right
    shifts: np.ndarray  # (g, 3) in Å

    def distances(self, moved: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Distances (g, m, k) from each operation's image of `moved` (m, 3) to `others` (k, 3).

        They are the minimum image's if that is under half the cell's width, and no less otherwise.
        """
        cell = reduced_cell(self.slab.cell, self.slab.pbc)
        images = moved @ self.rotations + self.shifts[:, None]
        fractions = (others - images[:, :, None]) @ np.linalg.inv(cell)
        return np.linalg.norm((fractions - fractions.round() * self.slab.pbc) @ cell, axis=-1)

    def maps(self, numbers: np.ndarray, first: np.ndarray, second: np.ndarray, gap: float) -> bool:
        """Whether an operation takes each atom of `first` (m, 3) to within `gap` of its like."""
        near = (self.distances(first, second) < gap) & (numbers[:, None] == numbers)
        return bool((near.any(axis=1) & near.any(axis=2)).all(axis=1).any())


def surface_symmetry(slab: System) -> SurfaceSymmetry:
    """The symmetry of a clean slab, without the operations that turn it upside down.

    Opposed moments must map onto themselves, or all onto their opposites, which costs no energy.
    """
    import spglib

    cell = periodic_box(slab)
    inverse = np.linalg.inv(cell)
    crystal: Any = (cell, slab.positions @ inverse, 2 * slab.numbers + slab.fixed)
    find: Any = spglib.get_symmetry
    if slab.spins is not None:
        crystal, find = (*crystal, slab.spins), spglib.get_magnetic_symmetry
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        found = find(crystal, symprec=TOLERANCE)
    if not found:
        return SurfaceSymmetry(slab, np.eye(3)[None], np.zeros((1, 3)))
    rotations = inverse @ found["rotations"].transpose(0, 2, 1) @ cell
    up = standard_rotation(slab)[:, 2]
    upright = up @ rotations @ up > 0.99
    return SurfaceSymmetry(slab, rotations[upright], (found["translations"] @ cell)[upright])
