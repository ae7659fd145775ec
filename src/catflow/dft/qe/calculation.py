"""What has been chosen for one structure, and the runs that can be made with it."""

import math
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from catflow.core.hashing import digest
from catflow.dft.interface import DFTResult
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

    @property
    def kpoints(self) -> int:
        """How many are computed: time reversal halves the mesh."""
        return math.ceil(math.prod(self.mesh) / 2)

    @property
    def basis(self) -> dict[str, Any]:
        """What was chosen for this system, as plain values."""
        checksums = {symbol: row.md5 for symbol, row in self.pseudopotentials.items()}
        cutoffs = {"ecutwfc": self.ecutwfc, "ecutrho": self.ecutrho}
        return {**cutoffs, "mesh": list(self.mesh), "pseudopotentials": checksums}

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
        """With `keep_density`, the next run in `folder` starts from this one's density."""
        from catflow.dft.qe.run import run_pw

        return run_pw(system, self, folder)

    def relax(self, system: System, folder: Path, fmax: float, max_steps: int) -> DFTResult:
        """pw.x's BFGS."""
        from catflow.dft.qe.run import run_pw

        return run_pw(system, self, folder, fmax / math.sqrt(3))

    def clean(self, folder: Path) -> None:
        """Remove the density and all other scratch files."""
        shutil.rmtree(folder / "scratch", ignore_errors=True)
