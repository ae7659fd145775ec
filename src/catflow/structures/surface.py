"""Which way a slab faces, and the one frame in which networks see it."""

from itertools import product

import numpy as np
from ase.geometry import complete_cell

from catflow.structures.geometry import plane_spacings, reduced_cell
from catflow.structures.system import ADSORBATE, System

MIN_VACUUM = 4.5  # Å between atomic planes; the widest gaps in layered crystals are near 3.5
ADDED_VACUUM = 15.0  # Å
FACE_DEPTH = 0.5  # Å: an atom this near to the outermost one is in the same face


def open_axes(system: System) -> list[int]:
    """The lattice vectors along which there is vacuum: one for a slab, three for a molecule.

    Adsorbates do not count, so one that drifts into the vacuum does not close it.
    """
    cell = complete_cell(system.cell)
    fractions = _host_positions(system) @ np.linalg.inv(cell)
    gaps = [_widest_gap(column)[0] for column in fractions.T] * plane_spacings(cell)
    return [axis for axis in range(3) if not system.pbc[axis] or gaps[axis] >= MIN_VACUUM]


def slab_axis(system: System) -> int | None:
    """The lattice vector that leaves the surface, or None for a bulk, a wire or a molecule."""
    axes = open_axes(system)
    return axes[0] if len(axes) == 1 else None


def heights(system: System, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """The unit normal (3,), and each atom's height (n,) above the middle of the slab.

    A slab that crosses the cell's boundary is made whole first.
    """
    cell = complete_cell(system.cell)
    normal = np.linalg.inv(cell)[:, axis]
    normal = normal / np.linalg.norm(normal)
    z, host = system.positions @ normal, _host_positions(system) @ normal
    if not system.pbc[axis]:
        return normal, z - (host.min() + host.max()) / 2
    period = cell[axis] @ normal
    vacuum_middle = _widest_gap(host / period)[1] * period
    return normal, (z - vacuum_middle) % period - period / 2


def facing(system: System, z: np.ndarray) -> int:
    """+1 if the surface of interest is at high `z`, else -1.

    It lies opposite the fixed atoms or, if they do not tell, on the adsorbate's side.
    """
    host = system.tags != ADSORBATE
    if not host.any():
        return 1
    if (fixed := z[system.fixed & host]).size:
        below, above = fixed.min() - z[host].min(), z[host].max() - fixed.max()
        # With a fixed centre the mean would not do: a vacancy pushes it towards the other face.
        if min(below, above) > FACE_DEPTH:
            if abs(above - below) > 2 * FACE_DEPTH:
                return int(np.sign(above - below))
        elif abs(offset := z[host].mean() - fixed.mean()) > 0.1:
            return int(np.sign(offset))
    return -1 if not host.all() and z[~host].mean() < z[host].mean() - 0.1 else 1


def standard_rotation(system: System) -> np.ndarray:
    """R (3, 3) such that `positions @ R` has the surface facing +z, its shortest vector along x.

    What is not a slab is left as it is.
    """
    axis = slab_axis(system)
    if axis is None:
        return np.eye(3)
    normal, z = heights(system, axis)
    up = normal * facing(system, z)
    x = _shortest_in_plane(system, axis)
    return np.column_stack([x, np.cross(up, x), up])


def periodic_box(system: System) -> np.ndarray:
    """A cell (3, 3) for plane-wave codes: vacuum is added along non-periodic axes that lack it."""
    cell = complete_cell(system.cell)
    spacings = plane_spacings(cell)
    extents = np.ptp(system.positions @ np.linalg.inv(cell), axis=0) * spacings
    cramped = ~system.pbc & (spacings - extents < 2 * MIN_VACUUM)
    return cell * np.where(cramped, (extents + ADDED_VACUUM) / spacings, 1.0)[:, None]


def _shortest_in_plane(system: System, axis: int) -> np.ndarray:
    """A unit vector. Among equally short ones, that nearest to the cell's first vector wins."""
    in_plane = np.arange(3) != axis
    basis = reduced_cell(system.cell, in_plane)[in_plane]
    vectors = np.array([c for c in product((-1, 0, 1), repeat=2) if any(c)]) @ basis
    lengths = np.linalg.norm(vectors, axis=1)
    shortest = vectors[lengths < lengths.min() + 1e-3]
    first, second = system.cell[in_plane]
    best = shortest[np.argmax(shortest @ (first + 1e-3 * second))]
    return best / np.linalg.norm(best)


def _host_positions(system: System) -> np.ndarray:
    host = system.tags != ADSORBATE
    return system.positions[host] if host.any() else system.positions


def _widest_gap(fractions: np.ndarray) -> tuple[float, float]:
    """Width and middle of the widest empty stretch among points on a circle of length 1."""
    ordered = np.sort(fractions % 1.0)
    gaps = np.diff(ordered, append=ordered[0] + 1.0)
    widest = gaps.argmax()
    return gaps[widest], ordered[widest] + gaps[widest] / 2
