"""Whether a converged SCF is a minimum, and the way down if it is not."""

import numpy as np
from pyscf import lib

from catflow.dft.molecular.problem import Orbitals, Problem
from catflow.dft.molecular.rotations import Rotations

DIFFERENCE = 1e-4  # the rotation, in radians, by which the Hessian is probed
STEPS = (0.1, 0.25, 0.5, 1.0, 2.0, 6.0)  # tangents of the angles tried along an unstable mode
WORTH_FOLLOWING = 1e-5  # Hartree; turning an open shell on the grid gains less than that


def way_down(problem: Problem, coarse: Problem, orbitals: Orbitals) -> Orbitals | None:
    """Orbitals of lower energy along the softest rotation, or None if there are none.

    Both problems are unrestricted, so a closed shell is also tested for breaking its spin
    symmetry. The mode is sought on the `coarse` grid, and judged by the real energy.
    """
    both = [orbitals[0], orbitals[-1]]
    curvature, space, mode = softest_mode(coarse, both)
    if curvature >= 0:
        return None
    best, start = both, problem.energy(both)
    lowest = start
    for step in STEPS:
        turned = space.turned(step * mode)
        if (energy := problem.energy(turned)) >= lowest:
            break
        best, lowest = turned, energy
    return best if lowest < start - WORTH_FOLLOWING else None


def softest_mode(problem: Problem, orbitals: Orbitals) -> tuple[float, Rotations, np.ndarray]:
    """The lowest eigenvalue of the orbital Hessian, and its vector among the rotations.

    Products with the Hessian are differences of Fock matrices. These keep the low rank of a
    density, which makes them several times quicker than PySCF's response, for any functional.
    """
    _, fock = problem.evaluate(orbitals)
    space = Rotations(orbitals, fock)
    if not space.gaps.size:
        return np.inf, space, space.gaps

    def product(vector: np.ndarray) -> np.ndarray:
        response = (problem.evaluate(space.turned(DIFFERENCE * vector))[1] - fock) / DIFFERENCE
        return space.gaps * vector + space.packed(map(np.matmul, response, space.occupied))

    # A random start holds every symmetry, and a positive preconditioner favours the lowest root.
    scale = space.stiffness
    start = np.random.default_rng(0).normal(size=scale.size) / scale**4
    curvature, vector = lib.davidson(
        product, start, lambda r, *_: r / scale, tol=1e-5, max_cycle=60, max_space=40, verbose=0
    )
    return float(curvature), space, vector
