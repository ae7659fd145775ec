"""The one record that every part of catflow passes around."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from catflow.core.hashing import array_digest, digest

SUBSURFACE, SURFACE, ADSORBATE = 0, 1, 2

EnergyKind = Literal["total", "adsorption"]
OC20_SETTINGS = "OC20 VASP RPBE"  # those of its energies, and of the models trained on them


@dataclass(frozen=True)
class Energy:
    """An energy in eV. Only two of one kind and the same settings may be subtracted."""

    value: float
    kind: EnergyKind
    settings: str


@dataclass(frozen=True, eq=False)
class System:
    """A structure in Å. Atom order never changes."""

    id: str
    numbers: np.ndarray  # (n,)
    positions: np.ndarray  # (n, 3)
    cell: np.ndarray  # (3, 3), a lattice vector in each row
    pbc: np.ndarray  # (3,) bool
    tags: np.ndarray  # (n,) SUBSURFACE, SURFACE or ADSORBATE
    fixed: np.ndarray  # (n,) bool
    reference: np.ndarray | None = None  # (n, 3), the DFT-relaxed positions
    energy: Energy | None = None  # at `positions`
    forces: np.ndarray | None = None  # (n, 3) in eV/Å, at `positions`
    spins: np.ndarray | None = None  # (n,) +1, -1 or 0, only if some magnetic moments are opposed
    source: str = ""  # the file that it was read from

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def label(self) -> str:
        """How messages name this structure."""
        return structure_label(self.source, self.id)

    @property
    def geometry_hash(self) -> str:
        """A hash of all that a DFT energy depends on."""
        return array_digest(self.numbers, _rounded(self.positions), _rounded(self.cell), self.pbc)

    @property
    def adslab_hash(self) -> str:
        """A hash of composition and cell, which all frames and sites of one adslab share."""
        return digest(np.sort(self.numbers), _rounded(self.cell @ self.cell.T, decimals=2))[:12]

    def at(self, positions: np.ndarray) -> "System":
        """The same system at other positions, without the labels of the old ones."""
        return replace(self, positions=np.asarray(positions, float), energy=None, forces=None)


def structure_label(source: str, name: str) -> str:
    """Name a structure, and its file if it has one."""
    return f"{source}: structure {name}" if source else f"structure {name}"


def _rounded(values: np.ndarray, decimals: int = 7) -> np.ndarray:
    return np.round(values, decimals) + 0.0  # adding zero turns -0.0 into 0.0
