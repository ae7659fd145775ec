"""Relaxation trajectories as initial structures with references."""

import logging
from dataclasses import replace
from itertools import pairwise

import numpy as np

from catflow.structures.geometry import displacement
from catflow.structures.system import System

log = logging.getLogger(__name__)

MAX_TRAJECTORY_STEP = 0.7  # Å; neighbouring adsorption sites are further apart


def as_starting_points(systems: list[System]) -> list[System]:
    """Replace each relaxation trajectory by its first frame, with its last as the reference."""
    by_file: dict[str, list[System]] = {}
    for system in systems:
        by_file.setdefault(system.source, []).append(system)
    starts = []
    for source, frames in by_file.items():
        if _is_trajectory(frames):
            log.warning(
                "%s: read as one relaxation of %d frames, from its first to its last",
                source,
                len(frames),
            )
            frames = [replace(frames[0], reference=frames[-1].positions)]
        starts += frames
    return starts


def _is_trajectory(frames: list[System]) -> bool:
    """Whether these are the same atoms, with forces, going downhill in small steps."""
    first, last = frames[0], frames[-1]
    if len(frames) < 2 or first.energy is None or last.energy is None:
        return False
    return last.energy.value < first.energy.value and all(
        frame.forces is not None
        and frame.reference is None
        and np.array_equal(frame.numbers, first.numbers)
        and np.allclose(frame.cell, first.cell)
        and np.abs(displacement(previous, frame.positions)).max() < MAX_TRAJECTORY_STEP
        for previous, frame in pairwise(frames)
    )
