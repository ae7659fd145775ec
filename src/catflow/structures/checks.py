"""What makes a structure impossible to compute."""

from collections.abc import Iterable

import numpy as np

from catflow.core.errors import InputError
from catflow.structures.geometry import (
    displacement,
    may_have_pairs,
    pairs_within,
    plane_spacings,
    reduced_cell,
)
from catflow.structures.system import System

MAX_ATOMS = 10_000
MIN_DISTANCE = 0.4  # Å; the shortest chemical bond, that of H2, is 0.74
MIN_CELL_WIDTH = 1.0  # Å
MAX_FIXED_SHIFT = 0.5  # Å


def require_size(atoms: int) -> None:
    """Refuse more atoms than `MAX_ATOMS`."""
    if atoms > MAX_ATOMS:
        raise InputError(f"it has {atoms:,} atoms, and the limit is {MAX_ATOMS:,}")


def require_whole_atoms(occupancies: Iterable[tuple[object, object]]) -> None:
    """Refuse any (element, share) under 1. ASE would put a whole atom of the likeliest there."""
    for element, share in occupancies:
        if isinstance(share, int | float) and share < 0.99:
            raise InputError(
                f"it has partial occupancy ({element} {share}): put one whole atom on each site"
            )


def malformation(system: System) -> str | None:
    """Why no geometry can be done on the system, or None."""
    if not len(system):
        return "it has no atoms"
    if not np.isfinite(system.positions).all():
        atom = np.argwhere(~np.isfinite(system.positions))[0, 0]
        return f"the position of atom {atom} is not finite"
    if not np.isfinite(system.cell).all():
        return "its cell is not finite"
    if _is_roomy(system.cell):
        return None
    present = system.pbc | system.cell.any(axis=1)
    if np.linalg.matrix_rank(system.cell, tol=1e-6) < present.sum():
        return "it is periodic but has no cell, or its cell is flat"
    if plane_spacings(reduced_cell(system.cell, system.pbc)).min() < MIN_CELL_WIDTH - 1e-6:
        return f"its cell is under {MIN_CELL_WIDTH} Å wide; are its lengths in Å?"
    return None


def defect(system: System) -> str | None:
    """Why the system can be neither relaxed nor given to DFT, or None."""
    if problem := malformation(system):
        return problem
    if not may_have_pairs(system, MIN_DISTANCE):
        return None
    i, j, vectors = pairs_within(system, MIN_DISTANCE)
    if len(i):
        first, second = sorted((i[0], j[0]))
        return f"atoms {first} and {second} coincide ({np.linalg.norm(vectors[0]):.2f} Å apart)"
    return None


def require_sound_reference(system: System) -> None:
    """Refuse a reference geometry that cannot be this system's."""
    if system.reference is None:
        return
    moved = np.linalg.norm(displacement(system, system.reference), axis=1) * system.fixed
    problem = defect(system.at(system.reference))
    if moved.max() > MAX_FIXED_SHIFT:
        problem = (
            f"fixed atom {moved.argmax()} is {moved.max():.1f} Å away; is the atom order the same?"
        )
    if problem:
        raise InputError(f"{system.label}: in its reference geometry, {problem}")


def _is_roomy(cell: np.ndarray) -> bool:
    """Whether the cell is wide enough as it is given, which spares the slow reduction."""
    return abs(np.linalg.det(cell)) > 1e-6 and plane_spacings(cell).min() >= 2 * MIN_CELL_WIDTH
