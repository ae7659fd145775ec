"""Where the relaxations of an adsorbate on a slab start."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from ase import Atoms

from catflow.core.errors import InputError
from catflow.core.hashing import digest
from catflow.structures.geometry import reduced_cell
from catflow.structures.molecules import Adsorbate
from catflow.structures.sites import Site, exposed_atoms, find_sites
from catflow.structures.slabs import IN_PLANE, lowered
from catflow.structures.surface import heights, periodic_box, slab_axis, standard_rotation
from catflow.structures.symmetry import SurfaceSymmetry, surface_symmetry
from catflow.structures.system import ADSORBATE, SURFACE, System

SAME_SITE = 0.25  # Å
BOND_GAP, OTHER_GAP = 0.1, 0.6  # Å beyond the covalent radii, for the binding atom and the others
MIN_HEIGHT = 0.9  # Å above a site, so that a small atom does not start inside a wide hollow
SITE_TILT, RANDOM_TILT = 20.0, 60.0  # the most, in degrees, by which an adsorbate leans
MIN_SIDEWAYS, MIN_HEADROOM = 1.0, 5.5  # Å; the second leaves room for a dipole correction


class Placement(NamedTuple):
    """An adslab: the slab's atoms as they were given, and then the adsorbate's."""

    name: str  # such as `bridge2` or `random7`
    adslab: System


@dataclass(frozen=True, eq=False)
class Surface:
    """A clean slab, in any orientation, on which adsorbates can be placed."""

    slab: System

    @cached_property
    def symmetry(self) -> SurfaceSymmetry:
        """That of the slab as it was given."""
        return surface_symmetry(self.slab)

    @cached_property
    def sites(self) -> dict[str, np.ndarray]:
        """One position (3,) for each set of equivalent sites, by name, in the upright frame."""
        distinct: list[Site] = []
        for site in find_sites(self._upright, self._exposed):
            known = self._as_given(np.array([other.position for other in distinct]).reshape(-1, 3))
            new = self._as_given(site.position[None])
            if not distinct or self.symmetry.distances(new, known).min() > SAME_SITE:
                distinct.append(site)
        kinds = [site.kind for site in distinct]
        return {
            f"{kind}{kinds[: index + 1].count(kind)}": position
            for index, (kind, position) in enumerate(distinct)
        }

    def placements(self, adsorbate: Adsorbate, random_sites: int, seed: int) -> Iterator[Placement]:
        """Each binding atom on each distinct site, and then `random_sites` random ones.

        Each has its own random numbers, so that asking for more leaves the others as they were.
        """

        def generator(name: str) -> np.random.Generator:
            return np.random.default_rng(int(digest(seed, adsorbate.atoms.numbers, name), 16))

        for atom in adsorbate.binding:
            for site, position in self.sites.items():
                name = site if atom == adsorbate.binding[0] else f"{site}_atom{atom}"
                molecule = _leaning(adsorbate.standing_on(atom), SITE_TILT, generator(name))
                yield Placement(name, self._with(molecule, atom, position))
        for name in (f"random{index + 1}" for index in range(random_sites)):
            rng = generator(name)
            spot = rng.random(2) @ self._upright.cell[:2]
            spot[2] = min(position[2] for position in self.sites.values())
            atom = int(rng.choice(adsorbate.binding))
            molecule = _leaning(adsorbate.standing_on(atom), RANDOM_TILT, rng)
            yield Placement(name, self._with(molecule, atom, spot))

    def require_room(self, adsorbate: Adsorbate, placements: Sequence[Placement]) -> None:
        """Refuse a cell in which the adsorbate would touch its own image, or the next slab."""
        width = self._upright.cell.lengths()[:2].min()
        if adsorbate.atoms.get_all_distances().max() + MIN_SIDEWAYS > width:
            raise InputError(
                f"{adsorbate.name} would touch its own image in a cell {width:.1f} Å wide; "
                "repeat the slab"
            )
        rotation, origin, upright = self._frame
        tops = [
            (p.adslab.positions[len(self.slab) :] - origin) @ rotation[:, 2] for p in placements
        ]
        period = np.abs(self.slab.cell @ rotation[:, 2]).max()
        if (left := period + upright[:, 2].min() - np.max(tops, initial=0)) < MIN_HEADROOM:
            raise InputError(
                f"{adsorbate.name} would be {left:.1f} Å from the next slab, and needs at least "
                f"{MIN_HEADROOM:g} Å; add vacuum"
            )

    def _with(self, molecule: Atoms, atom: int, position: np.ndarray) -> System:
        """The adslab with `atom` of the molecule above `position`, as low as it fits."""
        molecule.translate(position)
        gaps = np.where(np.arange(len(molecule)) == atom, BOND_GAP, OTHER_GAP)
        positions = lowered(self._upright, molecule, gaps).positions
        positions[:, 2] += max(position[2] + MIN_HEIGHT - positions[atom, 2], 0)
        slab, positions = self.slab, self._as_given(positions)
        cell = periodic_box(slab)
        cells_away = np.floor(positions[atom] @ np.linalg.inv(cell) + 1e-4)
        positions -= (cells_away * (np.arange(3) != slab_axis(slab))) @ cell
        return replace(
            slab.at(np.vstack([slab.positions, positions.round(6)])),
            numbers=np.append(slab.numbers, molecule.numbers),
            tags=np.append(self._tags, molecule.get_tags()),
            fixed=np.append(slab.fixed, np.zeros(len(molecule), bool)),
            spins=None if slab.spins is None else np.append(slab.spins, [1] * len(molecule)),
            reference=None,
        )

    @cached_property
    def _tags(self) -> np.ndarray:
        """To bind an exposed atom is no intercalation, even if that atom is fixed."""
        return np.where(self._exposed, SURFACE, self.slab.tags)

    @cached_property
    def _exposed(self) -> np.ndarray:
        return exposed_atoms(self._upright)

    @cached_property
    def _frame(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rotation and origin of the upright frame, and the slab's positions in it.

        The origin is a highest atom. A slab that crosses the cell's boundary is made whole.
        """
        slab, axis, rotation = self.slab, slab_axis(self.slab), standard_rotation(self.slab)
        assert axis is not None
        normal, z = heights(slab, axis)
        z = z * np.sign(normal @ rotation[:, 2])
        top = int(np.argmax(z > z.max() - 1e-3))
        positions = (slab.positions - slab.positions[top]) @ rotation
        if slab.pbc[axis]:
            across = slab.cell[axis] @ rotation
            positions += np.outer(np.round((z - z[top] - positions[:, 2]) / across[2]), across)
        return rotation, slab.positions[top], positions

    @cached_property
    def _upright(self) -> Atoms:
        """The slab facing +z, wrapped into the most compact cell of its plane."""
        rotation, _, positions = self._frame
        in_plane = np.arange(3) != slab_axis(self.slab)
        a, b = reduced_cell(self.slab.cell, in_plane)[in_plane] @ rotation
        atoms = Atoms(self.slab.numbers, positions, cell=[a, b, (0, 0, 1)], pbc=IN_PLANE)
        atoms.wrap(eps=1e-3)
        return atoms

    def _as_given(self, positions: np.ndarray) -> np.ndarray:
        rotation, origin, _ = self._frame
        return positions @ rotation.T + origin


def slab_of(adslab: System) -> System:
    """The slab that the adsorbate was placed on."""
    own = adslab.tags != ADSORBATE
    arrays = ["numbers", "positions", "tags", "fixed"] + ["spins"] * (adslab.spins is not None)
    return replace(adslab, **{name: getattr(adslab, name)[own] for name in arrays})


def _leaning(molecule: Atoms, tilt: float, rng: np.random.Generator) -> Atoms:
    """Spun about z, tilted by up to `tilt` degrees, and turned to lean in any direction."""
    for angle, axis in zip(rng.random(3) * (360, tilt, 360), "zxz", strict=True):
        molecule.rotate(angle, axis)
    return molecule
