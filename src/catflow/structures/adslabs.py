"""Small fcc slabs, and adsorbates placed on them."""

from collections.abc import Mapping

import numpy as np
from ase import Atoms
from ase.build import fcc100, fcc110, fcc111, make_supercell
from ase.constraints import FixAtoms

from catflow.structures.system import ADSORBATE, SUBSURFACE, SURFACE

# The binding atom comes first, at the origin; the surface lies below.
ADSORBATES: Mapping[str, list[tuple[float, float, float]]] = {
    "H": [(0, 0, 0)],
    "C": [(0, 0, 0)],
    "N": [(0, 0, 0)],
    "O": [(0, 0, 0)],
    "CO": [(0, 0, 0), (0, 0, 1.16)],
    "NO": [(0, 0, 0), (0, 0, 1.19)],
    "OH": [(0, 0, 0), (0.80, 0, 0.57)],
    "CH": [(0, 0, 0), (0, 0, 1.10)],
    "NH": [(0, 0, 0), (0, 0, 1.03)],
    "OH2": [(0, 0, 0), (0.50, 0.77, 0.32), (0.50, -0.77, 0.32)],
}
FACETS = {"100": fcc100, "110": fcc110, "111": fcc111}
# Surface cells as multiples of the primitive one. "c2x2" holds two atoms and "r3" three.
SURFACE_CELLS = {
    "1x1": ((1, 0), (0, 1)),
    "2x1": ((2, 0), (0, 1)),
    "c2x2": ((1, 1), (-1, 1)),
    "r3": ((1, 1), (-1, 2)),
    "2x2": ((2, 0), (0, 2)),
    "3x2": ((3, 0), (0, 2)),
    "3x3": ((3, 0), (0, 3)),
}


def build_slab(
    metal: str,
    facet: str,
    lattice_constant: float,
    surface_cell: str,
    layers: int = 3,
    fixed_layers: int = 1,
    vacuum: float = 13.0,
) -> Atoms:
    """A periodic fcc slab whose lowest layers are fixed, with `vacuum` Å between its images."""
    primitive = FACETS[facet](metal, (1, 1, layers), a=lattice_constant, periodic=True, vacuum=1.0)
    primitive.cell[2, 2] += vacuum - 2.0
    multiple = np.eye(3, dtype=int)
    multiple[:2, :2] = SURFACE_CELLS[surface_cell]
    slab = make_supercell(primitive, multiple, order="atom-major")
    fixed = slab.get_tags() > layers - fixed_layers  # ASE numbers layers from the top
    slab.set_tags(np.where(fixed, SUBSURFACE, SURFACE))
    slab.set_constraint(FixAtoms(mask=fixed))
    slab.info = {"sites": named_sites(primitive)}
    return slab


def named_sites(primitive: Atoms) -> dict[str, np.ndarray]:
    """The high-symmetry sites (3,) of a slab from `ase.build`, in the plane of its top atoms."""
    info = primitive.info["adsorbate_info"]
    top = primitive.positions[:, 2].max()
    return {name: np.append(np.dot(uv, info["cell"]), top) for name, uv in info["sites"].items()}


def adsorbate(name: str) -> Atoms:
    """One of `ADSORBATES`, tagged as such."""
    positions = ADSORBATES[name]
    return Atoms(name, positions=positions, tags=[ADSORBATE] * len(positions))


def place(slab: Atoms, molecule: Atoms, position: np.ndarray) -> Atoms:
    """A new adslab with the molecule's binding atom at `position` (3,)."""
    moved = molecule.copy()
    moved.translate(position - molecule.positions[0])
    adslab = slab + moved
    adslab.info = {}
    return adslab
