"""An integration grid in blocks of nearby points, each with only the functions that reach it."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from pyscf import df, dft, gto, lib
from pyscf.dft import numint
from pyscf.gto.eval_gto import make_screen_index

from catflow.dft.molecular.auxiliary import Potentials

POINTS = 1008  # in a block: a multiple of the 56 for which PySCF screens shells
NEGLIGIBLE = 1e-10  # a basis function's value
COARSE_LEVEL = 0  # PySCF's


class Block(NamedTuple):
    """Arrays end in the points, which is how they are contiguous."""

    where: slice  # in the grid
    points: np.ndarray  # (n, 3) in Bohr
    functions: np.ndarray  # the indices of the basis functions that reach it
    values: np.ndarray  # (4, functions, n): those, and their gradients
    potentials: np.ndarray | None  # (2, auxiliary functions, n)

    def orbitals(self, coefficients: np.ndarray) -> np.ndarray:
        """Values and gradients (4, orbitals, n), for coefficients (basis functions, orbitals)."""
        return coefficients[self.functions].T @ self.values


class Quadrature:
    """Blocks are kept for the next cycle while they fit `mol.max_memory`, else computed anew."""

    def __init__(
        self, mol: gto.Mole, points: np.ndarray, weights: np.ndarray, potentials: Potentials | None
    ) -> None:
        self.mol, self.points, self.weights, self.potentials = mol, points, weights, potentials
        self._kept: dict[int, Block] = {}

    def __iter__(self) -> Iterator[Block]:
        room = (0.6 * self.mol.max_memory - lib.current_memory()[0]) * 1e6
        for start in range(0, len(self.points), POINTS):
            if not (block := self._kept.get(start)):
                block = self._block(slice(start, start + POINTS))
                room -= sum(getattr(part, "nbytes", 0) for part in block)
                if room > 0:
                    self._kept[start] = block
            yield block

    def _block(self, where: slice) -> Block:
        points = self.points[where]
        screen = make_screen_index(self.mol, points, cutoff=NEGLIGIBLE)
        values = numint.eval_ao(self.mol, points, 1, non0tab=screen, cutoff=NEGLIGIBLE)
        functions = np.flatnonzero(np.repeat(screen.any(axis=0), np.diff(self.mol.ao_loc)))
        potentials = self.potentials.at(points) if self.potentials else None
        return Block(where, points, functions, values.swapaxes(1, 2).take(functions, 1), potentials)


class Quadratures:
    """That of a mean field's own `grids`, and a coarse one. They share their tables."""

    def __init__(self, mol: gto.Mole, grids: Any, fitting: df.DF | None) -> None:
        if fitting:
            fitting.get_naoaux()  # builds it
        self.fitting, potentials = fitting, Potentials(fitting.auxmol) if fitting else None
        self.fine = Quadrature(mol, grids.coords, grids.weights, potentials)

    @cached_property
    def coarse(self) -> Quadrature:
        grids = dft.Grids(self.fine.mol).set(level=COARSE_LEVEL, verbose=0).build()
        return Quadrature(self.fine.mol, grids.coords, grids.weights, self.fine.potentials)
