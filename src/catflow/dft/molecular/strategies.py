"""The SCF strategies of Zhao, Gould and Vuckovic (Phys. Chem. Chem. Phys. 2024).

Each yields the point that it starts from and then one for each cycle, without end.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, pairwise
from typing import NamedTuple, Protocol

import numpy as np
from pyscf.lib.diis import DIIS
from scipy.linalg import expm

from catflow.dft.molecular.problem import Orbitals, Problem, projectors

LEVEL_SHIFT, DIIS_SPACE = 0.25, 8
REGULARISATION, LINE_SEARCH_FROM, LONGEST_STEP = 0.01, 50, 3.0
LARGEST_ANGLE = 0.5  # radians, between any two orbitals in one step


class Point(NamedTuple):
    """Where an SCF is."""

    orbitals: Orbitals
    energy: float
    gradient: float  # the norm of the orbital gradient
    memory: np.ndarray  # what the strategy needs, besides the orbitals, to go on from here


class Strategy(Protocol):
    """With a `memory`, it goes on from that point of an earlier run, which was at `cycle`."""

    @property
    def max_cycles(self) -> int: ...

    def points(
        self, problem: Problem, orbitals: Orbitals, cycle: int, memory: np.ndarray | None
    ) -> Iterator[Point]: ...


@dataclass(frozen=True)
class Damped:
    """Strategies A to C: diagonalisation with a level shift, damping and DIIS."""

    damping: float  # the share of the last cycle's Fock matrix
    diis_from: int
    max_cycles: int
    damps_diis: bool = False  # PySCF stops damping where DIIS starts

    def points(
        self, problem: Problem, orbitals: Orbitals, cycle: int, memory: np.ndarray | None
    ) -> Iterator[Point]:
        """The memory is the last cycle's Fock matrix. DIIS starts its history anew."""
        diis = DIIS(incore=True)
        diis.space, diis.verbose = DIIS_SPACE, 0
        for now in count(cycle):
            energy, fock = problem.evaluate(orbitals)
            memory = fock if memory is None else memory
            errors = problem.commutators(orbitals, fock)
            yield Point(orbitals, energy, float(np.linalg.norm(errors)), memory)
            if now >= self.diis_from:
                fock = diis.update(fock, errors)
            if now < self.diis_from or self.damps_diis:
                fock = (1 - self.damping) * fock + self.damping * memory
            orbitals, memory = problem.aufbau(fock - LEVEL_SHIFT * projectors(orbitals)), fock


@dataclass(frozen=True)
class Direct:
    """Strategy D: restricted open-shell Newton steps C exp(A), with a diagonal Hessian.

    A = −G / √(H² + η²), so that a step starts downhill whatever the sign of H.
    """

    max_cycles: int = 200

    def points(
        self, problem: Problem, orbitals: Orbitals, cycle: int, memory: np.ndarray | None
    ) -> Iterator[Point]:
        """The memory is the whole of C. It starts as the natural orbitals of the total density."""
        basis = np.linalg.eigh(-projectors(orbitals).sum(axis=0))[1] if memory is None else memory
        filled = np.arange(len(basis)) < np.array(problem.counts)[:, None]
        changes = problem.filling * (filled[:, None, :] * 1.0 - filled[:, :, None])

        def occupied(basis: np.ndarray) -> Orbitals:
            return [basis[:, :number] for number in problem.counts]

        for now in count(cycle):
            energy, fock = problem.evaluate(occupied(basis))
            basis = _canonical(basis, fock.mean(axis=0), problem.counts)
            fock = basis.T @ fock @ basis
            levels = fock.diagonal(axis1=1, axis2=2)
            gradient = (changes * fock).sum(axis=0)
            hessian = (changes * (levels[:, :, None] - levels[:, None, :])).sum(axis=0)
            yield Point(occupied(basis), energy, float(np.linalg.norm(gradient) / 2**0.5), basis)
            step = -gradient / np.hypot(hessian, REGULARISATION)
            step *= LARGEST_ANGLE / max(np.abs(step).max(), LARGEST_ANGLE)
            if now >= LINE_SEARCH_FROM:
                trials = [problem.energy(occupied(basis @ expm(size * step))) for size in (1, 2)]
                step *= parabola_minimum(energy, *trials)
            basis = basis @ expm(step)


def parabola_minimum(at_0: float, at_1: float, at_2: float) -> float:
    """Where the parabola through three energies is lowest, within the longest step."""
    curvature, slope = at_0 - 2 * at_1 + at_2, (4 * at_1 - 3 * at_0 - at_2) / 2
    if curvature <= 0:
        return -float(np.copysign(LONGEST_STEP, slope))
    return float(np.clip(-slope / curvature, -LONGEST_STEP, LONGEST_STEP))


def _canonical(basis: np.ndarray, fock: np.ndarray, counts: tuple[int, ...]) -> np.ndarray:
    """Diagonal within the closed, the open and the empty shells, as a diagonal Hessian assumes."""
    shells = [basis[:, a:b] for a, b in pairwise(sorted({0, *counts, len(basis)}))]
    return np.hstack([shell @ np.linalg.eigh(shell.T @ fock @ shell)[1] for shell in shells])


STRATEGY_A = Damped(0.7, diis_from=12, max_cycles=200)


def ladder(preset: str) -> dict[str, Strategy]:
    """With the `paper`'s settings in PySCF, B and C damp nothing: their DIIS starts at once."""
    damps = preset != "paper"
    return {
        "A": STRATEGY_A,
        "B": Damped(0.85, diis_from=0, max_cycles=500, damps_diis=damps),
        "C": Damped(0.92, diis_from=0, max_cycles=900, damps_diis=damps),
        "D": Direct(),
    }
