"""Relaxation trajectories as initial structures with references."""

import logging
from dataclasses import replace
from itertools import pairwise

import numpy as np

from catflow.structures.geometry import displacement, max_force
from catflow.structures.system import System

log = logging.getLogger(__name__)

TYPICAL_STEP = 0.3  # Å at most. A few steps of real relaxations are as long as from site to site.
CONVERGED = 0.05  # eV/Å; OC20 relaxed to 0.03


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


def with_reference(frames: list[System]) -> System:
    """A file's first frame, with its last as the reference if it is a relaxation that converged."""
    last = frames[-1]
    if last.forces is None or max_force(last.forces, last.fixed) > CONVERGED:
        return frames[0]
    return replace(frames[0], reference=last.positions) if _is_trajectory(frames) else frames[0]


def _is_trajectory(frames: list[System]) -> bool:
    """Whether these are frames of one name, with labels, that settle downhill in small steps."""
    first, last = frames[0], frames[-1]
    if first.energy is None or last.energy is None or first.forces is None or last.forces is None:
        return False
    settles = max_force(last.forces, last.fixed) < max_force(first.forces, first.fixed) / 2
    return (
        settles
        and last.energy.value < first.energy.value
        and len({frame.id.rpartition("-")[0] or frame.id for frame in frames}) == 1
        and all(_same_atoms(frame, first) and frame.reference is None for frame in frames)
        and np.median([_longest_move(*step) for step in pairwise(frames)]).item() < TYPICAL_STEP
    )


def _same_atoms(first: System, second: System) -> bool:
    return np.array_equal(first.numbers, second.numbers) and np.allclose(first.cell, second.cell)


def _longest_move(previous: System, frame: System) -> float:
    return np.linalg.norm(displacement(previous, frame.positions), axis=1).max()
