"""Taking many structures through the stages of a protocol."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from catflow.core.progress import progress_bar
from catflow.potentials.batch import Batch, Shape, prepare
from catflow.potentials.checkpoint import Checkpoint, Potential
from catflow.potentials.compilation import enable_compilation_cache
from catflow.relaxation.device_loop import CONVERGED, FAILED, MAX_STEPS
from catflow.relaxation.protocols import Protocol, Stage, get_protocol
from catflow.relaxation.scheduler import Stop, plan_shapes, run_stage
from catflow.structures.anomalies import find_anomalies
from catflow.structures.checks import defect
from catflow.structures.geometry import max_force
from catflow.structures.system import Energy, System

Status = Literal["converged", "max_steps", "failed"]


@dataclass(frozen=True)
class Relaxed:
    """The end of one relaxation. A failed one holds its input, and the reason."""

    system: System  # with the ML-FF's energy and forces
    status: Status
    steps: int = 0
    fmax: float | None = None  # eV/Å, on free atoms
    anomalies: tuple[str, ...] = ()
    reason: str | None = None


@dataclass
class _Flight:
    """A structure on its way through the stages."""

    structure: Batch
    rotation: np.ndarray
    displacement: np.ndarray
    steps: int = 0
    stop: Stop | None = None


def relax_systems(
    systems: Sequence[System], potential: Potential, protocol: Protocol
) -> list[Relaxed]:
    """Relax all systems, and return their results in the same order.

    A defective structure fails by itself; an element that the potential lacks is an error.
    """
    enable_compilation_cache()
    stages = [(getattr(potential, stage.model), stage) for stage in protocol.stages]
    potential.require_elements(systems)
    defects = [defect(system) for system in systems]
    cutoff = max(checkpoint.architecture.cutoff for checkpoint, _ in stages)
    flights = {
        index: _Flight(*prepare(system, cutoff), np.zeros((len(system), 3)))
        for index, system in enumerate(systems)
        if not defects[index]
    }
    shapes = plan_shapes({index: flight.structure for index, flight in flights.items()})
    for shape in dict.fromkeys(shapes.values()):
        moving = {index: flight for index, flight in flights.items() if shapes[index] == shape}
        if protocol.skip_relaxed and len(stages) > 1:
            _fly(moving, potential.force_field, protocol.stages[-1], 0, shape)
            moving = {i: f for i, f in moving.items() if f.stop and f.stop.status != CONVERGED}
        for checkpoint, stage in stages:
            _fly(moving, checkpoint, stage, protocol.max_steps, shape)
            moving = {i: f for i, f in moving.items() if f.stop and f.stop.status != FAILED}
    return [
        _failed(system, problem)
        if problem
        else _result(system, flights[index], potential.force_field)
        for index, (system, problem) in enumerate(zip(systems, defects, strict=True))
    ]


def predict_systems(systems: Sequence[System], potential: Potential) -> list[Relaxed]:
    """The force field's energy and forces where the atoms are, batched as relaxations are."""
    no_steps = get_protocol("mlff", has_easy=False, max_steps=0)
    return relax_systems(systems, Potential(potential.force_field), no_steps)


def _fly(
    flights: dict[int, _Flight],
    checkpoint: Checkpoint,
    stage: Stage,
    budget: int | None,
    shape: Shape,
) -> None:
    """Run one stage, within a `budget` of steps for all stages together."""
    structures = {
        index: flight.structure._replace(positions=flight.structure.positions + flight.displacement)
        for index, flight in flights.items()
    }
    limits = {
        index: stage.max_steps if budget is None else min(stage.max_steps, budget - flight.steps)
        for index, flight in flights.items()
    }
    name = "Easy Potential" if stage.model == "easy" else "ML force field"
    with progress_bar(name, len(flights), "structures") as bar:
        for index, stop in run_stage(checkpoint, stage, structures, limits, shape):
            flights[index].displacement += stop.displacement
            flights[index].steps += stop.steps
            flights[index].stop = stop
            bar.update()


def _result(system: System, flight: _Flight, force_field: Checkpoint) -> Relaxed:
    stop = flight.stop
    if stop is None or stop.status == FAILED:
        return _failed(system, "the potential gave forces that are not finite", flight.steps)
    moved = system.positions + flight.displacement @ flight.rotation.T
    energy = stop.energy + force_field.energy_offset(system.numbers)
    final = replace(
        system.at(np.where(system.fixed[:, None], system.positions, moved)),
        energy=Energy(energy, force_field.energy_kind, f"GNS {force_field.checksum[:12]}"),
        forces=stop.forces @ flight.rotation.T,
    )
    if problem := defect(final):
        return _failed(system, f"the relaxation collapsed: {problem}", flight.steps)
    status: Status = "max_steps" if stop.status == MAX_STEPS else "converged"
    fmax = max_force(stop.forces, system.fixed)
    return Relaxed(final, status, flight.steps, fmax, find_anomalies(system, final))


def _failed(system: System, reason: str, steps: int = 0) -> Relaxed:
    return Relaxed(system.at(system.positions), "failed", steps, reason=reason)
