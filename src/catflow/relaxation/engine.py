"""Taking many structures through the stages of a protocol."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from catflow.core.progress import progress_bar
from catflow.potentials.batch import Batch, Shape, prepare
from catflow.potentials.checkpoint import Checkpoint, Potential
from catflow.potentials.compilation import enable_compilation_cache
from catflow.potentials.outside import OutsideModel
from catflow.potentials.substitution import is_affected
from catflow.relaxation.device_loop import FAILED, MAX_STEPS, DeviceLoop
from catflow.relaxation.host_loop import NEIGHBOURHOOD, HostLoop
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
    trajectory: Sequence[System] = ()  # from stages that keep frames; the ML-FF's have energies


@dataclass
class _Flight:
    """A structure on its way through the stages."""

    system: System
    structure: Batch
    rotation: np.ndarray
    displacement: np.ndarray
    steps: int = 0
    stop: Stop | None = None
    trajectory: list[System] = field(default_factory=list)

    def current(self, further: np.ndarray | float = 0.0) -> System:
        """The system where it is now, in its own frame. Fixed atoms keep every bit."""
        start = self.system.positions
        moved = start + (self.displacement + further) @ self.rotation.T
        return self.system.at(np.where(self.system.fixed[:, None], start, moved))

    def record(self, stop: Stop, model: Checkpoint | OutsideModel, has_energy: bool) -> None:
        """Take in a stage. It starts where the last one ended, so it replaces that frame."""
        del self.trajectory[-1:]
        for frame in stop.frames:
            energy = _energy(float(frame.energy), self.system, model) if has_energy else None
            self.trajectory.append(replace(self.current(frame.displacement), energy=energy))
        self.displacement += stop.displacement
        self.steps += stop.steps
        self.stop = stop


def relax_systems(
    systems: Sequence[System], potential: Potential, protocol: Protocol
) -> list[Relaxed]:
    """Relax all systems, and return their results in the same order.

    A structure that is defective, or that an outside model rejects, fails by itself. An element
    that a checkpoint lacks is an error.
    """
    enable_compilation_cache()
    stages = [(getattr(potential, stage.model), stage) for stage in protocol.stages]
    potential.require_elements(systems)
    defects = [defect(system) for system in systems]
    cutoff = max(
        m.cutoff for m in (NEIGHBOURHOOD, *(c.architecture for c in potential.checkpoints))
    )
    flights = {
        index: _Flight(system, *prepare(system, cutoff), np.zeros((len(system), 3)))
        for index, system in enumerate(systems)
        if not defects[index]
    }
    force_field = potential.force_field
    nodes = force_field.load().batch_atoms if isinstance(force_field, OutsideModel) else None
    shapes = plan_shapes({index: flight.structure for index, flight in flights.items()}, nodes)
    # One structure that takes three passes through the network would slow its whole batch.
    substitutes = any(c.architecture.avoid_hubbard for c in potential.checkpoints)
    groups = {i: (shapes[i], substitutes and is_affected(systems[i].numbers)) for i in flights}
    for group in dict.fromkeys(groups.values()):
        shape, moving = group[0], {i: flight for i, flight in flights.items() if groups[i] == group}
        if protocol.skip_relaxed and len(stages) > 1:
            _fly(moving, force_field, protocol.stages[-1], 0, shape)
            moving = {i: f for i, f in moving.items() if f.stop and f.stop.status == MAX_STEPS}
        for model, stage in stages:
            _fly(moving, model, stage, protocol.max_steps, shape)
            moving = {i: f for i, f in moving.items() if f.stop and f.stop.status != FAILED}
    return [
        _failed(system, problem) if problem else _result(flights[index], force_field)
        for index, (system, problem) in enumerate(zip(systems, defects, strict=True))
    ]


def predict_systems(systems: Sequence[System], potential: Potential) -> list[Relaxed]:
    """The force field's energy and forces where the atoms are, batched as relaxations are."""
    no_steps = get_protocol("mlff", has_easy=False, max_steps=0)
    return relax_systems(systems, Potential(potential.force_field), no_steps)


def _fly(
    flights: dict[int, _Flight],
    model: Checkpoint | OutsideModel,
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
        loop = _loop(model, stage, flights)
        for index, stop in run_stage(loop, stage, structures, limits, shape):
            flights[index].record(stop, model, has_energy=stage.model == "force_field")
            bar.update()


def _loop(
    model: Checkpoint | OutsideModel, stage: Stage, flights: dict[int, _Flight]
) -> DeviceLoop | HostLoop:
    if isinstance(model, Checkpoint):
        return DeviceLoop(model, stage.precision)
    return HostLoop(model.load(), {i: (f.current(), f.rotation) for i, f in flights.items()})


def _energy(value: float, system: System, model: Checkpoint | OutsideModel) -> Energy:
    if isinstance(model, Checkpoint):
        value += model.energy_offset(system.numbers)
    family = "GNS" if isinstance(model, Checkpoint) else "outside model"
    return Energy(value, model.energy_kind, f"{family} {model.checksum[:12]}")


def _result(flight: _Flight, force_field: Checkpoint | OutsideModel) -> Relaxed:
    system, stop = flight.system, flight.stop
    assert stop is not None
    if stop.status == FAILED:
        reason = stop.reason or "the potential gave an energy or forces that are not finite"
        return _failed(system, reason, flight.steps)
    final = replace(
        flight.current(),
        energy=_energy(stop.energy, system, force_field),
        forces=stop.forces @ flight.rotation.T,
    )
    if problem := defect(final):
        return _failed(system, f"the relaxation collapsed: {problem}", flight.steps)
    status: Status = "max_steps" if stop.status == MAX_STEPS else "converged"
    fmax = max_force(stop.forces, system.fixed)
    anomalies = find_anomalies(system, final)
    return Relaxed(final, status, flight.steps, fmax, anomalies, trajectory=flight.trajectory)


def _failed(system: System, reason: str, steps: int = 0) -> Relaxed:
    return Relaxed(system.at(system.positions), "failed", steps, reason=reason)
