"""Slabs cut from any crystal, and adsorbates lowered onto them."""

from itertools import product

import numpy as np
from ase import Atoms
from ase.build import surface
from ase.data import covalent_radii

from catflow.structures.geometry import reduced_cell

IN_PLANE = np.array([True, True, False])


def cut_slab(
    bulk: Atoms, miller: tuple[int, int, int], thickness: float, width: float, termination: float
) -> Atoms:
    """The atoms between two planes `thickness` Å apart, in a cell at least `width` Å wide.

    `termination`, from 0 to 1, slides the upper plane through one period of the crystal. The
    normal is z, with 20 Å of vacuum. The slab need not be stoichiometric.
    """
    period = np.gcd.reduce(miller) / np.linalg.norm(miller @ bulk.cell.reciprocal())
    stack = surface(bulk, miller, int(np.ceil(thickness / period)) + 2, periodic=True)
    z = stack.positions[:, 2] - stack.positions[:, 2].max() + termination * period
    slab = stack[(z <= 0) & (z > -thickness)]
    a, b, _ = reduced_cell(stack.cell[:], IN_PLANE)
    slab.cell = [a, b * np.sign(np.cross(a, b)[2]), [0, 0, thickness + 20]]
    slab.wrap(pbc=IN_PLANE)
    slab = slab.repeat([*np.ceil(width / slab.cell.lengths()[:2]).astype(int), 1])
    if len(slab):
        slab.center(axis=2)
    return slab


def lateral_images(slab: Atoms) -> np.ndarray:
    """Positions (25, n, 3) of a slab's atoms in the cells around its own, which lies in x and y."""
    shifts = np.array(list(product(range(-2, 3), repeat=2))) @ slab.cell[:2]
    return slab.positions + shifts[:, None]


def lowered(slab: Atoms, molecule: Atoms, gaps: np.ndarray) -> Atoms:
    """The molecule, dropped along z until one of its atoms touches the slab.

    Atom i touches at the sum of the covalent radii plus `gaps[i]` Å. Over a hole it stops with
    its lowest atom 1 Å below the slab's highest.
    """
    contact = (covalent_radii[molecule.numbers] + gaps)[:, None] + covalent_radii[slab.numbers]
    offset = lateral_images(slab)[:, None] - molecule.positions[:, None]
    squared_height = contact**2 - (offset[..., :2] ** 2).sum(axis=-1)
    touching = offset[..., 2] + np.sqrt(np.abs(squared_height))
    deepest = slab.positions[:, 2].max() - molecule.positions[:, 2].min() - 1.0
    moved = molecule.copy()
    moved.translate([0, 0, touching[squared_height > 0].max(initial=deepest)])
    return moved
