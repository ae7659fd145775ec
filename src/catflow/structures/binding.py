"""How an adsorbate is bound, in the words of surface science."""

import numpy as np
from ase.data import chemical_symbols, covalent_radii
from ase.symbols import Symbols

from catflow.structures.geometry import pairs_within
from catflow.structures.surface import standard_rotation
from catflow.structures.system import ADSORBATE, System

BONDED = 1.3  # times the sum of the covalent radii
LIKE_SHORTEST = 1.2  # a bond that is stretched more than this against an atom's shortest is none
EQUILATERAL = 1.1  # the longest side of an fcc or hcp hollow, over its shortest
UNBOUND = "physisorbed"


def binding(adslab: System) -> dict[int, str]:
    """The site of each bound atom, by its place in the adsorbate, such as `C: top Pt`."""
    radii, is_adsorbate = covalent_radii[adslab.numbers], adslab.tags == ADSORBATE
    i, j, vectors = pairs_within(adslab, max(2 * BONDED * radii.max(), 5.0))
    stretch = np.linalg.norm(vectors, axis=1) / (radii[i] + radii[j])
    sites = {}
    for place, atom in enumerate(np.flatnonzero(is_adsorbate)):
        around = (i == atom) & ~is_adsorbate[j]
        limit = min(BONDED, LIKE_SHORTEST * stretch[around].min(initial=np.inf))
        if (bonds := around & (stretch < limit)).any():
            kind = _kind(adslab, vectors[bonds], vectors[around & ~bonds])
            partners = Symbols(adslab.numbers[j[bonds]]).get_chemical_formula()
            sites[place] = f"{chemical_symbols[adslab.numbers[atom]]}: {kind} {partners}"
    return sites


def _kind(adslab: System, bonds: np.ndarray, others: np.ndarray) -> str:
    """From the vectors to the slab atoms that are bonded, and to those that are only near."""
    if len(bonds) != 3:
        return {1: "top", 2: "bridge"}.get(len(bonds), "hollow")
    sides = np.linalg.norm(bonds - np.roll(bonds, 1, axis=0), axis=1)
    if sides.max() > EQUILATERAL * sides.min():
        return "hollow"
    down = np.cross(bonds[1] - bonds[0], bonds[2] - bonds[0])
    down *= -np.sign(down @ standard_rotation(adslab)[:, 2]) / np.linalg.norm(down)
    tetrahedral = bonds.mean(axis=0) + down * sides.mean() * np.sqrt(2 / 3)
    nearest = np.linalg.norm(others - tetrahedral, axis=1).min(initial=np.inf)
    return "hcp" if nearest < sides.mean() / 4 else "fcc"
