"""The settings of molecular calculations. Importing them needs no PySCF."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from catflow.core.errors import InputError
from catflow.datasets.molecular.sources import FILES, WEIGHTS

LEARNED = ("DM21", "DM21m", "DM21mc", "DM21mu")
# The paper's, in Hartree: for the change in energy, and for the norm of the orbital gradient.
TOLERANCES = {"learned": (1e-6, 1e-3), "libxc": (1e-8, 1e-4)}


@dataclass(frozen=True)
class MolecularSettings:
    """docs/functionals.md explains each key."""

    basis: str = "def2-TZVP"
    grid: int = 3
    exact: bool = False
    ladder: Literal["damped", "paper"] = "damped"
    strategies: str = "ABCD"
    stability: bool = True

    def __post_init__(self) -> None:
        # A key holds only the basis set's name.
        if not re.fullmatch(r"[\w+*(),@ -]+", self.basis) or Path(self.basis).is_file():
            raise InputError(f"basis must be the name of one of PySCF's, not {self.basis!r}")
        if not 0 <= self.grid <= 9:
            raise InputError(f"grid is PySCF's level, from 0 to 9, and cannot be {self.grid}")
        if not self.strategies or sorted(set(self.strategies) & set("ABCD")) != sorted(
            self.strategies
        ):
            raise InputError(f"strategies takes each of ABCD at most once, not {self.strategies!r}")


def canonical(functional: str) -> str:
    """One spelling for each functional."""
    name = functional.strip().upper()
    return next((variant for variant in LEARNED if variant.upper() == name), name)


def weights_checksum(functional: str) -> str | None:
    """That of a learned functional."""
    return FILES[WEIGHTS.format(functional)][1] if functional in LEARNED else None
