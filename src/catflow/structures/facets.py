"""The terminations of a crystal's facets, by pymatgen."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from ase import Atoms

from catflow.core.errors import InputError, require_positive
from catflow.structures.checks import require_size
from catflow.structures.convert import as_given
from catflow.structures.geometry import reduced_cell
from catflow.structures.slabs import IN_PLANE
from catflow.structures.surface import open_axes
from catflow.structures.system import SUBSURFACE, SURFACE, System

Miller = tuple[int, int, int]
SAME_LAYER = 0.3  # Å, as in OC20: no cut goes between atoms whose heights differ by less
SYMMETRY_TOLERANCE = 0.05  # Å


@dataclass(frozen=True)
class Cut:
    """Lengths are in Å. The thickness, the width and the vacuum are OC20's."""

    miller: list[str] = field(default_factory=list)  # such as 111, 1-10 or 10-10
    terminations: list[int] = field(default_factory=list)  # counted from 1; by default all
    thickness: float = 7.0  # at least, with one spacing between layers
    width: float = 8.0  # at least
    vacuum: float = 20.0
    free_depth: float = 3.0  # deeper atoms are fixed, and the lowest layer always is

    def __post_init__(self) -> None:
        require_positive(self, "thickness", "width", "vacuum", "free_depth")
        if max(self.thickness, self.width, self.vacuum) > 100:
            raise InputError("thickness, width and vacuum can be 100 Å at most")
        for text in self.miller:
            miller_indices(text)

    def slabs(self, bulk: System) -> Iterator[System]:
        """Each chosen termination of each facet, facing +z."""
        if open_axes(bulk):
            raise InputError("it has vacuum, so it is no bulk; leave out the Miller indices")
        if bulk.spins is not None:
            raise InputError("a cut would lose its opposed magnetic moments; give slabs with them")
        for miller in dict.fromkeys(map(miller_indices, self.miller)):
            facet, found = "".join(map(str, miller)), _terminations(bulk, miller, self.thickness)
            for number in dict.fromkeys(self.terminations) or range(1, len(found) + 1):
                if not 1 <= number <= len(found):
                    raise InputError(f"({facet}) has terminations 1 to {len(found)}, not {number}")
                name = f"{bulk.id}_{facet}" + f"_t{number}" * (len(found) > 1)
                yield self._finished(found[number - 1], name, bulk.source)

    def _finished(self, slab: Atoms, name: str, source: str) -> System:
        """In a compact cell with a along x."""
        a, b = reduced_cell(slab.cell[:], IN_PLANE)[:2]
        z = slab.positions[:, 2]
        slab.cell = [a, b * np.sign(np.cross(a, b)[2]), (0, 0, np.ptp(z) + self.vacuum)]
        slab.rotate(-np.degrees(np.arctan2(a[1], a[0])), "z", rotate_cell=True)
        slab.center(axis=2)
        slab.wrap(eps=1e-4)
        repeats = np.ceil(self.width / slab.cell.lengths()[:2] - 1e-6).astype(int)
        require_size(len(slab) * repeats.prod())
        slab = slab.repeat([*repeats, 1])
        slab = slab[np.argsort(slab.positions[:, 2].round(3), kind="stable")]
        z = slab.positions[:, 2]
        fixed = (z < z.max() - self.free_depth) | (z < min(z.min() + SAME_LAYER, z.max() - 0.01))
        return replace(
            as_given(slab, name, source),
            positions=slab.positions.round(6),
            cell=slab.cell[:].round(6),
            tags=np.where(fixed, SUBSURFACE, SURFACE),
            fixed=fixed,
        )


def miller_indices(text: str) -> Miller:
    """From `111`, `1-10`, `1 1 0`, or the four indices of a hexagonal crystal."""
    plain = text.strip().strip("()[]")
    words = re.split(r"[ ,]+", plain)
    if len(words) == 1:
        words = re.findall(r"-?\d|.", plain)
    indices = [int(word) for word in words if re.fullmatch(r"-?\d", word)]
    is_whole = len(indices) == len(words)
    if len(indices) == 4 and sum(indices[:3]) == 0:
        del indices[2]
    if not is_whole or len(indices) != 3 or not any(indices):
        raise InputError(f"miller: expected indices such as 111, 1-10 or 10-10, not {text!r}")
    first, second, third = (index // int(np.gcd.reduce(indices)) for index in indices)
    return first, second, third


def _terminations(bulk: System, miller: Miller, thickness: float) -> list[Atoms]:
    """Stoichiometric slabs. One whose faces differ is there twice, once with each on top."""
    from pymatgen.core import Structure
    from pymatgen.core.surface import SlabGenerator
    from pymatgen.symmetry.analyzer import SpacegroupAnalyzer

    with warnings.catch_warnings(action="ignore"):
        numbers = bulk.numbers.tolist()
        crystal = Structure(bulk.cell, numbers, bulk.positions, coords_are_cartesian=True)
        analyser = SpacegroupAnalyzer(crystal, SYMMETRY_TOLERANCE)
        conventional = analyser.get_conventional_standard_structure()
        generator = SlabGenerator(conventional, miller, thickness, 15, center_slab=True)
        return [
            _facing(slab, side)
            for slab in generator.get_slabs(ftol=SAME_LAYER)
            for side in ((1,) if slab.is_symmetric() else (1, -1))
        ]


def _facing(slab: Any, side: int) -> Atoms:
    """pymatgen's slab with its upper or its lower face towards +z, and never mirrored."""
    a, b, c = slab.lattice.matrix
    up = np.cross(a, b) * np.sign(np.cross(a, b) @ c) * side
    x, up = a / np.linalg.norm(a), up / np.linalg.norm(up)
    rotation = np.column_stack([x, np.cross(up, x), up])
    cell = slab.lattice.matrix @ rotation
    return Atoms(slab.atomic_numbers, slab.cart_coords @ rotation, cell=cell, pbc=True)
