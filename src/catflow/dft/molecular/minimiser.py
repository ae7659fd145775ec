"""Direct minimisation by L-BFGS. Unlike DIIS it is not drawn to saddle points."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import LbfgsInvHessProduct

from catflow.dft.molecular.problem import Orbitals, Problem
from catflow.dft.molecular.rotations import Rotations
from catflow.dft.molecular.strategies import Point

HISTORY = 30
LONGEST_STEP, FURTHEST = 0.3, 0.8  # tangents of angles: in one step, and from a chart's centre
NOISE = 1e-10  # Hartree
TRIALS = 6  # in a line search


@dataclass(frozen=True)
class Minimiser:
    """A strategy. It keeps no memory across a kill."""

    max_cycles: int = 500

    def points(
        self, problem: Problem, orbitals: Orbitals, cycle: int, memory: np.ndarray | None
    ) -> Iterator[Point]:
        """Whenever the orbitals have turned far, the coordinates are centred on them anew."""
        energy, fock = problem.evaluate(orbitals)
        yield _point(problem, orbitals, energy, fock)
        while True:
            for orbitals, energy, fock in _descend(problem, orbitals, energy, fock):  # noqa: B020
                yield _point(problem, orbitals, energy, fock)


def _point(problem: Problem, orbitals: Orbitals, energy: float, fock: np.ndarray) -> Point:
    return Point(orbitals, energy, np.linalg.norm(problem.commutators(orbitals, fock)).item(), fock)


def _descend(
    problem: Problem, orbitals: Orbitals, energy: float, fock: np.ndarray
) -> Iterator[tuple[Orbitals, float, np.ndarray]]:
    space = Rotations(orbitals, fock)
    scale = (2 * problem.filling * space.stiffness) ** -0.5  # which makes the Hessian nearly 1

    def slope(vector: np.ndarray, fock: np.ndarray) -> np.ndarray:
        columns = []
        for spanned, matrix in zip(space.spanned(vector), fock, strict=True):
            dual = np.linalg.solve(spanned.T @ spanned, spanned.T).T
            columns.append((acted := matrix @ dual) - dual @ (spanned.T @ acted))
        return 2 * problem.filling * scale * space.packed(columns)

    where = np.zeros_like(scale)
    gradient, steps, changes = slope(where, fock), *np.empty((2, 0, scale.size))
    while np.abs(where).max(initial=0) < FURTHEST:
        step = -LbfgsInvHessProduct(steps, changes).matvec(gradient)
        step *= LONGEST_STEP / np.abs(scale * step).max(initial=LONGEST_STEP)
        for trial in range(TRIALS):
            orbitals = space.turned(where + scale * step)
            new_energy, fock = problem.evaluate(orbitals)
            if new_energy < energy + NOISE or trial == TRIALS - 1:
                break
            descent = gradient @ step
            step *= max(0.1, -descent / (2 * (new_energy - energy - descent)))
        where, energy = where + scale * step, new_energy
        yield orbitals, energy, fock
        change = slope(where, fock) - gradient
        gradient += change
        # Where the surface curves down, pretend that it is nearly flat: the next step is long.
        change += step * max(0, 1e-3 - step @ change / (step @ step or 1))
        if step.any():
            steps = np.vstack([steps, step])[-HISTORY:]
            changes = np.vstack([changes, change])[-HISTORY:]
