"""Which evaluation a guided relaxation goes on from, and how far it may go."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from catflow.relaxation.journal import Evaluation
from catflow.relaxation.quasi_newton import longest

FIRST_RADIUS, MIN_RADIUS, MAX_RADIUS = 0.3, 0.01, 0.6  # Å that one atom may move in one step
SHORT = 0.05  # Å, within which the forces tell a rise in energy better than the energies do
HARMLESS = 1e-3  # eV by which a step may rise


class Region(NamedTuple):
    """The trust region."""

    centre: Evaluation
    radius: float  # Å


def trust_region(history: Sequence[Evaluation]) -> Region:
    """A step downhill moves it and may widen it. One uphill narrows it to half of that step."""
    centre, radius = history[0], FIRST_RADIUS
    for step in history[1:]:
        move = step.positions - centre.positions  # zero for fixed atoms
        length, work = longest(move), -np.vdot(step.forces + centre.forces, move) / 2
        if (work if length < SHORT else step.energy - centre.energy) > HARMLESS:
            radius = max(length / 2, MIN_RADIUS)
        else:
            centre, radius = step, min(max(radius, 1.5 * length), MAX_RADIUS)
    return Region(centre, radius)
