"""What has been chosen for one structure, and the runs that can be made with it."""

import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from catflow.core.hashing import digest
from catflow.dft.interface import DFTError, DFTResult
from catflow.dft.qe.dipole import CLEARANCE, DipoleLayer
from catflow.dft.qe.folder import Folder
from catflow.dft.qe.pseudopotentials import Pseudopotential
from catflow.dft.qe.settings import QESettings
from catflow.structures.system import System


@dataclass(frozen=True)
class Calculation:
    """All of a pw.x input but the positions. One serves both members of a pair."""

    settings: QESettings
    cell: np.ndarray
    mesh: tuple[int, ...]
    ecutwfc: float
    ecutrho: float
    pseudopotentials: dict[str, Pseudopotential]
    magnetisation: dict[str, float] = field(default_factory=dict)  # at the start; empty if no spin
    dipole: DipoleLayer | None = None
    spins: list[int] | None = None  # the sign of each atom's magnetisation, if not all are up

    @property
    def kpoints(self) -> int:
        """How many are computed: time reversal halves the mesh."""
        return math.ceil(math.prod(self.mesh) / 2)

    @property
    def basis(self) -> dict[str, Any]:
        """What was chosen for this system, as plain values."""
        checksums = {symbol: row.md5 for symbol, row in self.pseudopotentials.items()}
        cutoffs = {"ecutwfc": self.ecutwfc, "ecutrho": self.ecutrho}
        basis = {**cutoffs, "mesh": list(self.mesh), "pseudopotentials": checksums}
        if self.magnetisation:  # it decides which magnetic state the SCF finds
            basis["starting_magnetization"] = self.magnetisation
        if self.spins:
            basis["spins"] = self.spins
        if self.dipole:
            basis["dipole_layer"] = self.dipole._asdict()
        return basis

    @property
    def parameters(self) -> dict[str, Any]:
        """The settings and what was chosen for this structure."""
        return asdict(self.settings) | self.basis

    @property
    def hamiltonian(self) -> str:
        """A hash of what a converged energy depends on, apart from the positions."""
        s = self.settings
        return digest(
            "pw.x", s.input_dft, s.smearing, s.degauss, self.cell.round(5) + 0.0, self.basis
        )

    def core_hours(self, system: System) -> float:
        """A rough cost of one single point."""
        from catflow.dft.qe.cost import core_hours

        return core_hours(system, self)

    def single_point(self, system: System, folder: Path, keep_density: bool = False) -> DFTResult:
        """With `keep_density`, the next run in `folder` starts from this one's density.

        It is then taken for a step of a relaxation, and a loose `conv_thr` is tightened.
        """
        from catflow.dft.qe.jobs import SinglePointJob
        from catflow.dft.qe.recovery import see_through

        self._require_vacuum(system.positions)
        return see_through(SinglePointJob(system, self, folder, keep_density), keep_density)

    def relax(self, system: System, folder: Path, fmax: float, max_steps: int) -> DFTResult:
        """pw.x's BFGS, for at most `max_steps` evaluations or until all forces are below `fmax`."""
        from catflow.dft.qe.jobs import RelaxJob
        from catflow.dft.qe.recovery import see_through

        self._require_vacuum(system.positions)
        result = see_through(RelaxJob(system, self, folder, fmax, max_steps))
        self._require_vacuum(result.positions)
        return result

    def clean(self, folder: Path) -> None:
        """Remove the density and all other scratch files, and leave inputs and logs."""
        Folder(folder).clean()

    def _require_vacuum(self, positions: np.ndarray) -> None:
        if self.dipole and (distance := self.dipole.clearance(positions, self.cell)) < CLEARANCE:
            raise DFTError(
                "no_vacuum", f"an atom is {distance:.1f} Å from the dipole correction: add vacuum"
            )
