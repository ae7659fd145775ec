"""What a structure is made of, and how far its adsorbate lies from another placement of it."""

from dataclasses import replace

import numpy as np
from ase.data import chemical_symbols, covalent_radii
from ase.formula import Formula

from catflow.structures.anomalies import SKIN
from catflow.structures.geometry import displacement
from catflow.structures.system import ADSORBATE, System


def composition(system: System) -> tuple[str | None, list[str]]:
    """The adsorbate's Hill formula, if there is an adsorbate, and the slab's elements."""
    is_adsorbate = system.tags == ADSORBATE
    adsorbate = [chemical_symbols[number] for number in system.numbers[is_adsorbate]]
    slab = {chemical_symbols[number] for number in set(system.numbers[~is_adsorbate].tolist())}
    return Formula.from_list(adsorbate).format("hill") or None, sorted(slab)


def adsorbate_rmsd(initial: System, first: np.ndarray, second: np.ndarray) -> float | None:
    """The RMSD in Å between the adsorbate in two sets of positions (n, 3) of `initial`'s atoms.

    Atoms that are equivalent in `initial`, such as the hydrogens of a methyl group, may swap.
    """
    from scipy.optimize import linear_sum_assignment

    own = initial.tags == ADSORBATE
    if not own.any():
        return None
    kinds = _kinds(initial, own)
    squares = _distances(initial, first[own], second[own]) ** 2
    squares[kinds[:, None] != kinds] = np.inf
    return float(np.sqrt(squares[linear_sum_assignment(squares)].mean()))


def _kinds(system: System, own: np.ndarray) -> np.ndarray:
    """A number for each atom of `own`, shared if their elements and all their bonds are alike."""
    kinds, positions = system.numbers[own], system.positions[own]
    radii = covalent_radii[kinds]
    bonds = _distances(system, positions, positions) < radii[:, None] + radii + SKIN
    while True:
        surroundings = np.column_stack([kinds, np.sort(np.where(bonds, kinds, -1), axis=1)])
        distinct, finer = np.unique(surroundings, axis=0, return_inverse=True)
        if len(distinct) == len(set(kinds)):
            return kinds
        kinds = finer.ravel()


def _distances(system: System, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Minimum-image distances (m, m) in the system's cell, between two sets of points (m, 3)."""
    m = len(first)
    vectors = displacement(replace(system, positions=first.repeat(m, 0)), np.tile(second, (m, 1)))
    return np.linalg.norm(vectors, axis=1).reshape(m, m)
