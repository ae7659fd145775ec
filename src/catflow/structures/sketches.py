"""Rough geometries of small adsorbates, from their bonds alone.

A sketch is a SMILES string without rings that spells out every H. It starts at the surface, so
`=C(H)H` is *CH2 with a double bond to the surface. Each atom is linear, trigonal or tetrahedral
as its multiple bonds demand, and its first branch lies anti to the bond before.
"""

import re
from typing import NamedTuple

import numpy as np
from ase import Atoms
from ase.data import atomic_numbers, covalent_radii

ORDERS = {"": 1, "=": 2, "#": 3}
SHORTENING = {1: 1.0, 2: 0.87, 3: 0.79}  # of a single bond's length, by bond order
ANGLES = {3: 109.5, 2: 120.0, 1: 180.0}  # by how many further bonds or lone pairs an atom has


class _Atom(NamedTuple):
    symbol: str
    parent: int  # -1 is the surface
    order: int


def sketched(sketch: str) -> Atoms:
    """The atoms in the order of the sketch: the first at the origin, the surface towards -z."""
    atoms = _parse(sketch)
    radii = [covalent_radii[atomic_numbers[atom.symbol]] for atom in atoms]
    positions = np.zeros((len(atoms), 3))
    # The direction of the bond that leads to each atom, and of the one before it.
    frames = {0: (np.array([0.0, 0.0, 1.0]), np.array([1.0, 0.0, 0.0]))}
    for index, atom in enumerate(atoms):
        branches = [i for i, other in enumerate(atoms) if other.parent == index]
        pi_bonds = atom.order - 1 + sum(atoms[i].order - 1 for i in branches)
        slots = max(3 - pi_bonds, len(branches), 1)
        for i, way in zip(branches, _directions(*frames[index], slots), strict=False):
            length = (radii[index] + radii[i]) * SHORTENING[atoms[i].order]
            positions[i] = positions[index] + length * way
            frames[i] = (way, frames[index][slots == 1])  # a linear atom passes its frame on
    return Atoms([atom.symbol for atom in atoms], positions)


def _parse(sketch: str) -> list[_Atom]:
    atoms: list[_Atom] = []
    parents = [-1]
    for bracket, order, symbol in re.findall(r"([()])|([=#]?)([A-Z])", sketch):
        if bracket == "(":
            parents.append(parents[-1])
        elif bracket == ")":
            parents.pop()
        else:
            atoms.append(_Atom(symbol, parents[-1], ORDERS[order]))
            parents[-1] = len(atoms) - 1
    return atoms


def _directions(ahead: np.ndarray, before: np.ndarray, slots: int) -> np.ndarray:
    """Unit vectors (slots, 3), spread evenly around `ahead`; the first leans towards `before`."""
    side = before - (before @ ahead) * ahead
    side /= np.linalg.norm(side)
    bend, turns = np.radians(180 - ANGLES[slots]), 2 * np.pi * np.arange(slots)[:, None] / slots
    around = np.cos(turns) * side + np.sin(turns) * np.cross(ahead, side)
    return np.cos(bend) * ahead + np.sin(bend) * around
