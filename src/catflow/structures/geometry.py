"""Periodic geometry. Every distance in catflow uses the minimum image."""

from functools import lru_cache
from itertools import product

import numpy as np
from ase.geometry import complete_cell, find_mic, minkowski_reduce

from catflow.structures.system import System


def displacement(system: System, positions: np.ndarray) -> np.ndarray:
    """The shortest vectors (n, 3) from the system's atoms to `positions`."""
    vectors = positions - system.positions
    if system.pbc.all():
        wrapped = vectors - np.round(vectors @ np.linalg.inv(system.cell)) @ system.cell
        # No other image of so short a vector can be shorter.
        if np.linalg.norm(wrapped, axis=1).max() < plane_spacings(system.cell).min() / 2:
            return wrapped
    return find_mic(vectors, reduced_cell(system.cell, system.pbc), system.pbc)[0]


def rmsd(system: System, positions: np.ndarray) -> float:
    """Root-mean-square distance of the free atoms from `positions`, in Å."""
    squares = (displacement(system, positions)[~system.fixed] ** 2).sum(axis=1)
    return float(np.sqrt(squares.mean())) if squares.size else 0.0


def max_force(forces: np.ndarray, fixed: np.ndarray) -> float:
    """The largest force on a free atom."""
    return float(np.linalg.norm(forces[~fixed], axis=1).max(initial=0.0))


def reduced_cell(cell: np.ndarray, pbc: np.ndarray) -> np.ndarray:
    """The shortest basis (3, 3) of the lattice, with unit normals on non-periodic axes."""
    return _reduce(tuple(cell.flat), tuple(pbc)).copy()


@lru_cache(maxsize=4096)  # the reduction is slow, and each structure needs it several times
def _reduce(cell: tuple[float, ...], pbc: tuple[bool, ...]) -> np.ndarray:
    periodic = np.reshape(cell, (3, 3)) * np.array(pbc)[:, None]
    return np.asarray(minkowski_reduce(complete_cell(periodic), pbc)[0])


def plane_spacings(cell: np.ndarray) -> np.ndarray:
    """The distance (3,) between the two faces of the cell that each lattice vector joins."""
    return 1 / np.linalg.norm(np.linalg.inv(cell), axis=0)


def may_have_pairs(system: System, cutoff: float) -> bool:
    """False only if `pairs_within` would find nothing. For a short cutoff it is far quicker."""
    from scipy.spatial import KDTree

    if not system.pbc.all() or (spacings := plane_spacings(system.cell)).min() <= cutoff:
        return True
    # Two atoms are at least as far apart as they are across any pair of the cell's faces.
    fractions = system.positions @ np.linalg.inv(system.cell) % 1.0 % 1.0  # -1e-20 % 1.0 is 1.0
    tree = KDTree(fractions * spacings % spacings, boxsize=spacings, balanced_tree=False)
    return bool(len(tree.query_pairs(cutoff, p=np.inf, output_type="ndarray")))


def pairs_within(system: System, cutoff: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Atoms i, atoms j and vectors (m, 3) from i to each image of j within `cutoff`."""
    from scipy.spatial import KDTree

    cell = reduced_cell(system.cell, system.pbc)
    wrapped = (
        system.positions - (np.floor(system.positions @ np.linalg.inv(cell)) * system.pbc) @ cell
    )
    reach = np.ceil(cutoff / plane_spacings(cell)).astype(int) * system.pbc
    shifts = np.array(list(product(*(range(-n, n + 1) for n in reach))))
    images = ((shifts @ cell)[:, None] + wrapped).reshape(-1, 3)
    tree = KDTree(images, balanced_tree=False, compact_nodes=False)
    found = KDTree(wrapped).sparse_distance_matrix(tree, cutoff, output_type="ndarray")
    i, image = found["i"], found["j"]
    other = image != i + len(system) * (len(shifts) // 2)  # the middle shift is zero
    i, image = i[other], image[other]
    return i, image % len(system), images[image] - wrapped[i]
