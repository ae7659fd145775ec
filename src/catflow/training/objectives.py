"""What the two networks learn, and the loss that they share.

The ML-FF learns labelled forces and energies. The Easy Potential learns a parabola around the
relaxed structure p̂: F = p̂ − p and E = ½ Σ |p̂ − p|².
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from ase.data import chemical_symbols

from catflow.core.errors import InputError
from catflow.core.hashing import digest
from catflow.potentials.batch import Array, Batch, prepare
from catflow.potentials.checkpoint import Objective
from catflow.potentials.gns import Prediction
from catflow.structures.geometry import displacement
from catflow.structures.system import EnergyKind, System
from catflow.training.recipe import Schedule


class Example(NamedTuple):
    """A structure and its targets in the standard frame; batched, each gains a slot axis."""

    structure: Batch
    forces: Array  # (n, 3)
    energy: Array


def usable(objective: Objective, systems: Sequence[System]) -> list[System]:
    """The systems that have the objective's labels; of a trajectory, the Easy Potential's first."""
    if objective == "force_field":
        return [s for s in systems if s.forces is not None and s.energy is not None]
    starts: dict[str, System] = {}
    for system in systems:
        if system.reference is not None:
            starts.setdefault(digest(system.adslab_hash, system.reference), system)
    return list(starts.values())


def element_energies(objective: Objective, systems: Sequence[System]) -> dict[str, float]:
    """For each element present, the energy per atom that leaves the network least to learn."""
    numbers = np.unique(np.concatenate([system.numbers for system in systems]))
    fitted = np.zeros(len(numbers))
    if objective == "force_field":
        counts = np.array([(system.numbers[:, None] == numbers).sum(axis=0) for system in systems])
        fitted = np.linalg.lstsq(counts, [s.energy.value for s in systems if s.energy])[0]
    return {chemical_symbols[n]: round(float(e), 6) for n, e in zip(numbers, fitted, strict=True)}


def energy_label(systems: Sequence[System]) -> tuple[EnergyKind, str]:
    """The kind and settings of these systems' energies, which must all be the same."""
    labels = {(s.energy.kind, s.energy.settings): s for s in systems if s.energy}
    if len(labels) > 1:
        unlike = [f"{s.label} ({kind}, {how})" for (kind, how), s in list(labels.items())[:2]]
        raise InputError(f"unlike energies cannot be learned together: {' and '.join(unlike)}")
    return next(iter(labels))


def example(
    objective: Objective, system: System, cutoff: float, offsets: dict[str, float]
) -> Example:
    """The system's targets, before any noise."""
    structure, rotation = prepare(system, cutoff)
    if objective == "easy":
        assert system.reference is not None
        forces = displacement(system, system.reference) * ~system.fixed[:, None]
        return Example(structure, forces @ rotation, 0.5 * (forces**2).sum())
    assert system.forces is not None
    assert system.energy is not None
    offset = sum(offsets[chemical_symbols[number]] for number in system.numbers)
    return Example(structure, system.forces @ rotation, system.energy.value - offset)


def towards_minimum(start: Example, schedule: Schedule, rng: np.random.Generator) -> Example:
    """An Easy Potential example: a random point on the way to the minimum, with noise."""
    spread = schedule.noise * (rng.random() if schedule.vary_noise else 1.0)
    noise = rng.normal(0, spread, start.forces.shape) * start.structure.free[:, None]
    move = rng.random() * start.forces + noise
    remaining = start.forces - move
    moved = start.structure._replace(positions=start.structure.positions + move)
    return Example(moved, remaining, 0.5 * (remaining**2).sum())


def loss(prediction: Prediction, target: Example, schedule: Schedule) -> jax.Array:
    """Force error per atom plus energy error per structure, averaged over the repeats."""
    batch = target.structure
    atoms = batch.numbers > 0 if schedule.fixed_atoms else batch.free
    force_error = ((prediction.forces - target.forces) ** 2).sum(axis=-1)
    energy_error = (prediction.energy - target.energy) ** 2 / jnp.maximum(batch.size, 1)
    if schedule.loss == "mae":
        force_error, energy_error = jnp.sqrt(force_error + 1e-6), jnp.sqrt(energy_error + 1e-6)
    force_loss = (force_error * atoms).sum(axis=(1, 2)) / jnp.maximum(atoms.sum(), 1)
    return force_loss.mean() + schedule.energy_weight * energy_error.mean(where=batch.size > 0)
