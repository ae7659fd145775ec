"""The compiled loop's counterpart for outside models, which give their forces on the host."""

from collections.abc import Mapping
from functools import partial

import jax
import numpy as np
import optax

from catflow.potentials.architecture import Architecture
from catflow.potentials.backends import Backend
from catflow.potentials.batch import Batch, Shape
from catflow.potentials.neighbours import neighbour_graph
from catflow.relaxation.device_loop import Orders, Slots, refresh, take_step
from catflow.structures.system import System

_refresh = jax.jit(refresh, static_argnames=("shape", "optimiser"))
NEIGHBOURHOOD = Architecture(cutoff=4.5)  # in which the optimiser's springs are sought


class HostLoop:
    """One step for each call. The model sees each structure in its own cell and orientation."""

    def __init__(self, backend: Backend, starts: Mapping[int, tuple[System, np.ndarray]]) -> None:
        """`starts` has each system, and the rotation to the frame that its slot is in."""
        self.backend, self.starts = backend, starts
        self.reasons: dict[int, str] = {}  # why the model gave no answer

    def advance(
        self,
        batch: Batch,
        slots: Slots,
        orders: Orders,
        shape: Shape,
        optimiser: optax.GradientTransformation,
        occupants: Mapping[int, int],
    ) -> Slots:
        """Ask the model about all occupied slots, and step."""
        slots = _refresh(slots, orders, shape, optimiser)
        displacement = np.asarray(slots.displacement, float)
        systems = [self._moved(index, displacement[slot]) for slot, index in occupants.items()]
        answers = self.backend.predict(systems)
        forces, energy = np.zeros_like(displacement), np.full(shape.slots, np.nan)
        for (slot, index), answer in zip(occupants.items(), answers, strict=True):
            if isinstance(answer, str):
                self.reasons[index] = answer  # and its energy fails the slot
            else:
                forces[slot, : len(answer.forces)] = answer.forces @ self.starts[index][1]
                energy[slot] = answer.energy
        slots = _take_step(slots, forces, energy, batch, orders, shape, optimiser)
        return slots._replace(forces=forces, energy=energy)  # total energies need float64

    def _moved(self, index: int, displacement: np.ndarray) -> System:
        system, rotation = self.starts[index]
        return system.at(system.positions + displacement[: len(system)] @ rotation.T)


@partial(jax.jit, static_argnames=("shape", "optimiser"))
def _take_step(
    slots: Slots,
    forces: np.ndarray,
    energy: np.ndarray,
    batch: Batch,
    orders: Orders,
    shape: Shape,
    optimiser: optax.GradientTransformation,
) -> Slots:
    moved = batch._replace(positions=batch.positions + slots.displacement)
    graph = neighbour_graph(moved, shape, NEIGHBOURHOOD)
    return take_step(slots, forces, energy, graph, batch, orders, optimiser)
