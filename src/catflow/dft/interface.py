"""What the rest of catflow needs of a DFT code. pw.x and VASP each provide it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from catflow.core.errors import CatflowError
from catflow.structures.system import System

Correction = dict[str, str]  # the `failure` that was met, by name, and the `remedy` taken


class DFTError(CatflowError):
    """A run gave no energy that can be used, whatever remedies were tried."""

    def __init__(
        self,
        failure: str,
        message: str,
        transient: bool = False,
        corrections: Sequence[Correction] = (),
    ) -> None:
        super().__init__(message)
        self.failure = failure  # its name, such as `scf_stalled`
        self.transient = transient  # whether another job, elsewhere or later, might succeed
        self.corrections = list(corrections)


@dataclass(frozen=True)
class DFTResult:
    """A geometry with its converged SCF, in the atom order and the frame of the input."""

    energy: float  # eV, the smeared free energy, of which the forces are the gradient
    forces: np.ndarray  # (n, 3) in eV/Å; those on fixed atoms mean nothing
    positions: np.ndarray  # (n, 3) in Å
    scf_iterations: int
    version: str
    evaluations: int = 1  # geometries at which an SCF was converged, this one included
    corrections: list[Correction] = field(default_factory=list)
    start_energy: float | None = None  # eV, at the first geometry of a relaxation
    start_fmax: float | None = None  # eV/Å, the largest force on a free atom there


class Calculation(Protocol):
    """All of a code's input but the positions. One serves every geometry of a structure.

    The two runs raise `DFTError`. Called again on the same folder after a kill, they go on from
    whatever can be trusted there.
    """

    @property
    def hamiltonian(self) -> str:
        """A hash of what a converged energy depends on, apart from the positions."""

    @property
    def parameters(self) -> dict[str, Any]:
        """The settings and what was chosen for this structure, as plain values."""

    @property
    def kpoints(self) -> int:
        """How many are computed."""

    def core_hours(self, system: System) -> float:
        """A rough cost of one single point."""

    def single_point(self, system: System, folder: Path, keep_density: bool = False) -> DFTResult:
        """With `keep_density`, the next run in `folder` starts from this one's density."""

    def relax(self, system: System, folder: Path, fmax: float, max_steps: int) -> DFTResult:
        """The code's own optimiser. Out of steps, it gives the last geometry that it evaluated."""

    def clean(self, folder: Path) -> None:
        """Remove the density and all other scratch files, and leave inputs and logs."""


class Program(Protocol):
    """Something that a worker must have."""

    def check(self, symbols: Sequence[str]) -> str:
        """Name the program that would run these elements here, or raise an `InputError`."""


class Code(Program, Protocol):
    """A code's settings."""

    @property
    def preset(self) -> str:
        """A label for tables."""

    @property
    def convergence(self) -> tuple[Any, ...]:
        """The settings outside the Hamiltonian that go into a result's key."""

    def for_elements(self, symbols: Sequence[str]) -> "Code":
        """With one cutoff for all structures that are made of these."""

    def for_molecule(self, is_open_shell: bool) -> "Code":
        """With the smearing and the spin of a molecule in a box."""

    def plan(self, system: System) -> Calculation:
        """Choose cell, mesh, cutoffs and so on. It is quick, and needs no program or licence."""
