"""What the two networks learn, and the loss that they share.

The ML-FF learns labelled forces and energies. The Easy Potential learns a parabola around the
relaxed structure p̂: F = p̂ − p and E = ½ Σ |p̂ − p|².
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from ase.data import chemical_symbols

from catflow.potentials.batch import Array, Batch, prepare
from catflow.potentials.checkpoint import Objective
from catflow.potentials.gns import Prediction
from catflow.structures.geometry import displacement
from catflow.structures.system import ADSORBATE, System
from catflow.training.recipe import Schedule

UNITS = {"easy": "Å", "force_field": "eV/Å"}  # of each objective's forces


class Example(NamedTuple):
    """A structure and its targets in the standard frame; batched, each gains a slot axis."""

    structure: Batch
    forces: Array  # (n, 3)
    energy: Array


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
    offset = sum(offsets[chemical_symbols[number]] for number in system.numbers.tolist())
    return Example(structure, system.forces @ rotation, system.energy.value - offset)


def towards_minimum(start: Example, schedule: Schedule, rng: np.random.Generator) -> Example:
    """An Easy Potential example: a random point on the way to the minimum, with noise."""
    spread = schedule.noise * (rng.random() if schedule.varied else 1.0)
    noise = rng.normal(0, spread, start.forces.shape) * start.structure.free[:, None]
    progress = rng.random(2)[(start.structure.tags == ADSORBATE) * int(schedule.varied)]
    move = progress[:, None] * start.forces + noise
    remaining = start.forces - move
    moved = start.structure._replace(positions=start.structure.positions + move)
    return Example(moved, remaining, 0.5 * (remaining**2).sum())


def loss(prediction: Prediction, target: Example, schedule: Schedule) -> jax.Array:
    """Force error per atom plus energy error per structure, averaged over the repeats."""
    batch = target.structure
    # pw.x, and many files, give exact zeros in place of the forces on fixed atoms.
    atoms = batch.free | (schedule.fixed_atoms & target.forces.any(axis=-1))
    force_error = ((prediction.forces - target.forces) ** 2).sum(axis=-1)
    energy_error = (prediction.energy - target.energy) ** 2 / jnp.maximum(batch.size, 1)
    if schedule.loss == "mae":
        force_error, energy_error = jnp.sqrt(force_error + 1e-6), jnp.sqrt(energy_error + 1e-6)
    force_loss = (force_error * atoms).sum(axis=(1, 2)) / jnp.maximum(atoms.sum(), 1)
    return force_loss.mean() + schedule.energy_weight * energy_error.mean(where=batch.size > 0)
