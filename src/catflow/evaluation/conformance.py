"""The checks that any force field should pass before it is trusted with a relaxation.

They ask the model through the relaxation engine, so they also test how catflow batches it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from ase import Atoms
from ase.calculators.calculator import compare_atoms
from tabulate import tabulate

from catflow.core.errors import InputError
from catflow.datasets.files import read
from catflow.evaluation import symmetries
from catflow.potentials.backends import Answer
from catflow.potentials.calculator import backend_of
from catflow.potentials.checkpoint import Checkpoint, Potential
from catflow.potentials.loading import PotentialLike, get_potential
from catflow.relaxation.engine import predict_systems
from catflow.structures.convert import from_many
from catflow.structures.system import System

TOLERANCE = 2e-3  # eV/Å and eV an atom: well above float32's noise, and far below any fmax
GRADIENT_TOLERANCE = 0.02  # of the slope, or of 1 eV/Å if that is more
GRADIENT_STEP = 0.01  # Å
RATTLE = 0.05  # Å, so that no symmetry of a structure hides a fault


class Check(NamedTuple):
    """The outcome of one check."""

    name: str
    status: Literal["passed", "failed", "skipped"]
    detail: str = ""


@dataclass(frozen=True)
class Conformance:
    """The outcome of all checks. It is true if none has failed."""

    checks: list[Check]

    @property
    def passed(self) -> bool:
        """Whether no check has failed."""
        return all(check.status != "failed" for check in self.checks)

    def __bool__(self) -> bool:
        return self.passed

    def table(self) -> str:
        """One line for each check."""
        return tabulate(self.checks, ("check", "outcome", ""), disable_numparse=True)


class _NoAnswerError(Exception):
    """The model could not predict a structure."""


def check_potential(
    potential: PotentialLike = None,
    structures: Sequence[Atoms] | None = None,
    *,
    direct_forces: bool = False,
) -> Conformance:
    """Check the force field of any potential that `catflow.relax` takes, by default on `mini`.

    `direct_forces` says that its forces are not meant to be the gradient of its energy, as is
    known of a GNS.

    >>> assert check_potential("ase.calculators.emt:EMT").passed
    """
    models, rng = get_potential(potential), np.random.default_rng(0)
    systems = from_many(read("mini") if structures is None else structures)
    if not systems:
        raise InputError("there are no structures to check the potential on")
    systems = [s.at(s.positions + rng.normal(0, RATTLE, s.positions.shape)) for s in systems]
    try:
        probe = _Probe(models, systems, rng)
    except _NoAnswerError as error:
        return Conformance([Check("shapes and finite values", "failed", str(error))])
    checks = [
        Check("shapes and finite values", "passed"),
        _run("repeat", probe.repeat),
        _run("batch against single", probe.alone),
        *(_run(name, partial(probe.under, change)) for name, change in symmetries.ALL.items()),
        Check("input unchanged", "failed" if probe.alters_input() else "passed"),
    ]
    if direct_forces or isinstance(models.force_field, Checkpoint):
        gradient = Check("forces are the gradient", "skipped", "its forces are direct")
    else:
        gradient = _run("forces are the gradient", probe.gradient, GRADIENT_TOLERANCE)
    return Conformance([*checks, gradient])


def _run(name: str, measure: Callable[[], float], tolerance: float = TOLERANCE) -> Check:
    try:
        deviation = measure()
    except _NoAnswerError as error:
        return Check(name, "failed", str(error))
    detail = f"off by {deviation:.1e}, of {tolerance:.0e} allowed"
    return Check(name, "passed" if deviation <= tolerance else "failed", detail)


class _Probe:
    """A force field and its first answers. Each measure is its worst deviation from them."""

    def __init__(
        self, potential: Potential, systems: list[System], rng: np.random.Generator
    ) -> None:
        self.potential, self.systems, self.rng = potential, systems, rng
        self.answers = self._ask(systems)

    def repeat(self) -> float:
        return _deviation(self._ask(self.systems[::-1])[::-1], self.answers)

    def alone(self) -> float:
        return _deviation([self._ask([system])[0] for system in self.systems], self.answers)

    def under(self, change: symmetries.Symmetry) -> float:
        pairs = [change(*pair, self.rng) for pair in zip(self.systems, self.answers, strict=True)]
        return _deviation(self._ask([system for system, _ in pairs]), [a for _, a in pairs])

    def gradient(self) -> float:
        worst = 0.0
        for system, answer in zip(self.systems, self.answers, strict=True):
            # Along the forces, a wrong scale shows; across them, a missing term.
            way = _unit(_unit(answer.forces) + _unit(self.rng.normal(size=answer.forces.shape)))
            ends = [system.at(system.positions + sign * GRADIENT_STEP * way) for sign in (-1, 1)]
            behind, ahead = self._ask(ends)
            slope = (behind.energy - ahead.energy) / (2 * GRADIENT_STEP)
            worst = max(worst, abs(slope - (answer.forces * way).sum()) / max(1, abs(slope)))
        return worst

    def alters_input(self) -> bool:
        """The engine hands models copies, so this asks directly."""
        backend = backend_of(self.potential)
        moved = [
            symmetries.other_images(s, a, self.rng)[0]
            for s, a in zip(self.systems, self.answers, strict=True)
        ]
        given = [backend.atoms(system) for system in moved]
        backend.compute(given)
        return any(
            compare_atoms(atoms, backend.atoms(system))
            for atoms, system in zip(given, moved, strict=True)
        )

    def _ask(self, systems: list[System]) -> list[Answer]:
        answers = []
        for result in predict_systems(systems, self.potential):
            system = result.system
            if (
                system.energy is None
                or system.forces is None
                or not np.isfinite(system.forces).all()
            ):
                reason = result.reason or "the forces on its fixed atoms are not finite"
                raise _NoAnswerError(f"{system.label}: {reason}")
            answers.append(Answer(system.energy.value, system.forces))
        return answers


def _deviation(found: list[Answer], expected: list[Answer]) -> float:
    return max(
        max(abs(a.energy - b.energy) / len(a.forces), np.abs(a.forces - b.forces).max())
        for a, b in zip(found, expected, strict=True)
    )


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / max(np.linalg.norm(vectors).item(), 1e-12)
