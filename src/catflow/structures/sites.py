"""The top, bridge and hollow sites of a slab that faces +z."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from ase import Atoms
from ase.data import covalent_radii

from catflow.structures.slabs import lateral_images, lowered

PROBE_RADIUS = 1.4  # Å, that of a water molecule: it does not slip between neighbouring atoms
SHADOW = 0.7  # Å: an atom is exposed if the probe above it stops this near to touching it
SAME_CIRCLE = 0.1  # Å within which the corners of a four-fold hollow lie on one circle


class Site(NamedTuple):
    """The middle of one or more exposed atoms."""

    kind: str  # top, bridge or hollow
    position: np.ndarray  # (3,) in Å


def exposed_atoms(slab: Atoms) -> np.ndarray:
    """Which atoms (n,) can be reached from above."""
    exposed = np.zeros(len(slab), bool)
    gap = np.array([PROBE_RADIUS - covalent_radii[1]])
    for index, atom in enumerate(slab):
        stop = lowered(slab, Atoms("H", [atom.position]), gap).positions[0, 2]
        exposed[index] = stop - atom.z < covalent_radii[atom.number] + PROBE_RADIUS + SHADOW
    return exposed


def find_sites(slab: Atoms, exposed: np.ndarray) -> list[Site]:
    """Those of the `exposed` atoms (n,) in the cell and on its edges: tops, bridges, hollows."""
    points = lateral_images(slab)[:, exposed].reshape(-1, 3)
    inverse = np.linalg.inv(slab.cell[:2, :2])
    groups: set[tuple[int, ...]] = {(index,) for index in range(len(points))}
    for ring in _rings(points[:, :2]):
        groups |= {ring, *_sides(ring, points[:, :2])}
    sites = []
    for group in sorted(groups, key=lambda group: (len(group), group)):
        middle = points[list(group)].mean(axis=0)
        if (np.abs(middle[:2] @ inverse - 0.5) < 0.51).all():
            sites.append(Site({1: "top", 2: "bridge"}.get(len(group), "hollow"), middle))
    return sites


def _rings(points: np.ndarray) -> set[tuple[int, ...]]:
    """The cells of a Delaunay tessellation. Triangles that share a circle make one cell."""
    from scipy.spatial import KDTree, Voronoi

    tree, centres = KDTree(points), Voronoi(points).vertices
    radii = tree.query(centres)[0]
    rings = tree.query_ball_point(centres, radii + SAME_CIRCLE, return_sorted=True)
    return {tuple(ring) for ring in rings[radii < np.ptp(points, axis=0).max() / 5]}


def _sides(ring: tuple[int, ...], points: np.ndarray) -> list[tuple[int, ...]]:
    if len(ring) == 3:
        return list(combinations(ring, 2))
    x, y = (points[list(ring)] - points[list(ring)].mean(axis=0)).T
    around = [ring[index] for index in np.argsort(np.arctan2(y, x))]
    return [tuple(sorted(pair)) for pair in zip(around, around[1:] + around[:1], strict=True)]
