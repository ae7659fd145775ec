"""`mini`: six small adslabs whose references were relaxed by pw.x."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from ase import Atoms

from catflow.structures.adslabs import adsorbate, build_slab, place

MINI_FILE = Path(__file__).with_name("mini.extxyz")
LATTICE_CONSTANTS = {"Al": 4.06, "Cu": 3.68, "Pt": 4.00}  # Å, about those of RPBE
VACUUM = 11.0
HEIGHT = 2.0
OFFSET = 0.3
# Off every mirror plane, so that no relaxation is held at a saddle point by symmetry.
OFFSET_ANGLE = np.radians(20)


class Entry(NamedTuple):
    """One adslab of `mini`."""

    adsorbate: str
    metal: str
    facet: str
    surface_cell: str
    site: str

    @property
    def combination(self) -> str:
        """For example `CO/Pt(111)`."""
        return combination(self.adsorbate, self.metal, self.facet)


ENTRIES = (
    Entry("H", "Al", "100", "1x1", "bridge"),
    Entry("O", "Al", "111", "1x1", "fcc"),
    Entry("H", "Cu", "111", "1x1", "fcc"),
    Entry("O", "Cu", "100", "1x1", "hollow"),
    Entry("CO", "Pt", "111", "2x1", "ontop"),
    Entry("OH", "Pt", "111", "1x1", "ontop"),
)


def combination(adsorbate_name: str, metal: str, facet: str) -> str:
    """The name of a surface-adsorbate combination."""
    return f"{adsorbate_name}/{metal}({facet})"


def initial_structure(entry: Entry) -> Atoms:
    """Three layers, the lowest fixed, and the adsorbate above its site and off to one side."""
    lattice_constant = LATTICE_CONSTANTS[entry.metal]
    slab = build_slab(entry.metal, entry.facet, lattice_constant, entry.surface_cell, vacuum=VACUUM)
    start = [OFFSET * np.cos(OFFSET_ANGLE), OFFSET * np.sin(OFFSET_ANGLE), HEIGHT]
    adslab = place(slab, adsorbate(entry.adsorbate), slab.info["sites"][entry.site] + start)
    adslab.info["id"] = f"{entry.adsorbate}_{entry.metal}{entry.facet}"
    return adslab
