"""What a worker needs for molecules."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from catflow.core.errors import InputError, install_command
from catflow.datasets.molecular.sources import WEIGHTS, published
from catflow.dft.molecular.settings import LEARNED

MODULES = ("pyscf", "dftd3", "threadpoolctl")  # those of the extra
KERNELS = "OPENBLAS_CORETYPE"


def require_pyscf() -> str:
    """Load PySCF, and return its version.

    Its wheel has an OpenBLAS of 2018, which does not know later processors and then runs at
    under a third of their speed, unless it is told which kernels to use as it is loaded.
    """
    if not all(map(find_spec, MODULES)):
        raise InputError(f"molecules need PySCF: {install_command('molecular')}")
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
