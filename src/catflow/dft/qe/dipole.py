"""Where the dipole correction's step in the potential goes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from catflow.structures.geometry import plane_spacings
from catflow.structures.surface import facing, heights
from catflow.structures.system import ADSORBATE, System

WIDTH = 1.0  # Å over which the potential steps
CLEARANCE = 2.5  # Å that every atom keeps from the middle of the step
BELOW_SLAB = 0.4  # of the vacuum, which leaves the larger part to the adsorbate


class DipoleLayer(NamedTuple):
    """A layer between two lattice planes, so its field is along the true surface normal."""

    axis: int
    middle: float  # in fractions of that lattice vector
    width: float

    def clearance(self, positions: np.ndarray, cell: np.ndarray) -> float:
        """The distance in Å from its middle to the nearest atom."""
        offsets = positions @ np.linalg.inv(cell)[:, self.axis] - self.middle
        return float(np.abs(offsets - offsets.round()).min() * plane_spacings(cell)[self.axis])


def place_dipole(system: System, cell: np.ndarray, axis: int) -> DipoleLayer:
    """A whole number of Å under the slab, so that it does not depend on the adsorbate.

    If the adsorbate reaches that far, it goes midway through the vacuum that is left.
    """
    boxed = replace(system, cell=cell, pbc=np.ones(3, bool))
    z, period = heights(boxed, axis)[1], plane_spacings(cell)[axis]
    up = facing(boxed, z)
    is_slab = system.tags != ADSORBATE
    slab = np.flatnonzero(is_slab) if is_slab.any() else np.arange(len(z))
    lowest = slab[(up * z[slab]).argmin()]
    underside = system.positions[lowest] @ np.linalg.inv(cell)[:, axis]

    def layer(depth: float) -> DipoleLayer:
        middle = round(float(underside - up * depth / period), 3) % 1
        return DipoleLayer(axis, round(middle, 3), round(float(WIDTH / period), 3))

    usual = layer(round(BELOW_SLAB * (period - np.ptp(z[slab]))))
    if usual.clearance(system.positions, cell) >= CLEARANCE:
        return usual
    depths = up * (z[lowest] - z) % period
    return layer(depths[depths > 1e-6].min(initial=period) / 2)
