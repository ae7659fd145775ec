"""Which geometries of an adslab the teacher labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from ase.data import covalent_radii
from ase.optimize import BFGS

from catflow.generation.teacher import Teacher
from catflow.relaxation.springs import bond_stiffness
from catflow.structures.convert import to_atoms
from catflow.structures.geometry import pairs_within
from catflow.structures.system import ADSORBATE, System

MAX_MOVE = 0.35  # Å in one step of a descent


def relaxation(start: System, teacher: Teacher, fmax: float, max_steps: int) -> list[System]:
    """Every frame of the teacher's relaxation. A converged end is the first's reference."""
    atoms, frames = to_atoms(start), []
    atoms.calc = teacher
    optimiser = BFGS(atoms, logfile=None, maxstep=0.25)
    free = np.repeat(~start.fixed, 3)
    optimiser.H0 = _springs(start) * np.outer(free, free) + 1.5 * np.eye(len(free))
    optimiser.attach(lambda: frames.append(teacher.label(start.at(atoms.get_positions()))))
    if optimiser.run(fmax=fmax, steps=max_steps):
        frames[0] = replace(frames[0], reference=frames[-1].positions)
    return frames


def descents(
    starts: Sequence[System], teacher: Teacher, steps: int, rngs: Sequence[np.random.Generator]
) -> list[tuple[System, ...]]:
    """The frames of each start's way downhill. All go in step, so that labels come in batches."""
    rounds = [teacher.label_all(starts)]
    for _ in range(steps):
        moved = [_downhill(last, rng) for last, rng in zip(rounds[-1], rngs, strict=True)]
        rounds.append(teacher.label_all(moved))
    return list(zip(*rounds, strict=True))


def _downhill(frame: System, rng: np.random.Generator) -> System:
    """A long step of all atoms, with noise, so that no two frames teach the same."""
    assert frame.forces is not None
    hessian = _springs(frame) + 1.5 * np.eye(frame.positions.size)
    move = np.linalg.solve(hessian, frame.forces.ravel()).reshape(-1, 3)
    move *= MAX_MOVE / np.maximum(np.linalg.norm(move, axis=1, keepdims=True), MAX_MOVE)
    return rattled(frame.at(frame.positions + move), (0.0, 0.045), rng)


def rattled(system: System, spreads: tuple[float, float], rng: np.random.Generator) -> System:
    """All atoms moved by Gaussian noise, whose spread in Å is drawn from `spreads`.

    An adsorbate's bonds are stiff, so it mostly moves as a whole.
    """
    noise = rng.normal(size=system.positions.shape)
    is_adsorbate = system.tags == ADSORBATE
    noise[is_adsorbate] = 0.5 * noise[is_adsorbate] + rng.normal(size=3)
    return replace(system.at(system.positions + rng.uniform(*spreads) * noise), reference=None)


def _springs(system: System) -> np.ndarray:
    """A guess of the Hessian (3n, 3n) in eV/Å² from springs along bonds, to save teacher calls."""
    i, j, vectors = pairs_within(system, 3.5)
    distances = np.linalg.norm(vectors, axis=1)
    bond = covalent_radii[system.numbers[i]] + covalent_radii[system.numbers[j]]
    stiffness = bond_stiffness(distances, bond)
    springs = np.einsum("e,ea,eb->eab", stiffness / distances**2, vectors, vectors)
    springs += 0.12 * stiffness[:, None, None] * np.eye(3)  # bonds resist bending too
    blocks = np.zeros((len(system), len(system), 3, 3))
    np.add.at(blocks, (i, i), springs)
    np.add.at(blocks, (i, j), -springs)
    return blocks.transpose(0, 2, 1, 3).reshape(3 * len(system), -1)
