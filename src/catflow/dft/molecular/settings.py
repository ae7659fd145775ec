"""The settings of molecular calculations. Importing them needs no PySCF."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Literal

import numpy as np

from catflow.core.errors import InputError
from catflow.datasets.molecular.sources import FILES, WEIGHTS, published

LEARNED = ("DM21", "DM21m", "DM21mc", "DM21mu")
# The paper's, in Hartree: for the change in energy, and for the norm of the orbital gradient.
TOLERANCES = {"learned": (1e-6, 1e-3), "libxc": (1e-8, 1e-4)}
KERNELS = "OPENBLAS_CORETYPE"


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


def require_pyscf() -> str:
    """Load PySCF, and return its version.

    Its wheel has an OpenBLAS of 2018, which does not know later processors and then runs at
    under a third of their speed, unless it is told which kernels to use as it is loaded.
    """
    if not all(map(find_spec, ("pyscf", "dftd3", "threadpoolctl"))):
        raise InputError("molecules need PySCF: pip install 'catflow[molecular]'")
    import_module("scipy.linalg")  # whose own OpenBLAS chooses well
    has_avx2 = {"AVX2", "X86_V3"} & set(np.show_config("dicts")["SIMD Extensions"].get("found", ()))
    if not has_avx2 or KERNELS in os.environ:
        return import_module("pyscf").__version__
    os.environ[KERNELS] = "Haswell"
    try:
        return import_module("pyscf").__version__
    finally:
        del os.environ[KERNELS]


@dataclass(frozen=True)
class PySCF:
    """What a worker must have to compute these functionals."""

    functionals: Sequence[str]

    def check(self, symbols: Sequence[str]) -> str:
        """It also fetches any weights, which compute nodes may be unable to."""
        found = require_pyscf()
        for functional in set(self.functionals).intersection(LEARNED):
            published(WEIGHTS.format(functional))
        return f"PySCF {found}"
