"""AdsorbML's four signs that a relaxation has turned a system into another one."""

import numpy as np
from ase.data import covalent_radii

from catflow.structures.geometry import pairs_within
from catflow.structures.system import ADSORBATE, SUBSURFACE, System

SKIN = 0.6  # Å: ASE's neighbour list adds 0.3 to the radius of each of the two atoms
LOOSE = 1.5  # times the covalent radii
ANOMALIES = ("dissociated", "desorbed", "surface_changed", "intercalated")


def find_anomalies(initial: System, final: System) -> tuple[str, ...]:
    """Those of `ANOMALIES` that apply."""
    (was_tight, was_loose), (tight, loose) = _bonds(initial), _bonds(final)

    def between(bonds: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        i, j = np.divmod(bonds, len(initial))
        return bonds[first[i] & second[j]]

    adsorbate = initial.tags == ADSORBATE
    slab = ~adsorbate
    broken_or_made = np.append(np.setdiff1d(was_tight, loose), np.setdiff1d(tight, was_loose))
    found = {
        "dissociated": between(np.setxor1d(was_tight, tight), adsorbate, adsorbate).size,
        "desorbed": adsorbate.any() and slab.any() and not between(loose, adsorbate, slab).size,
        "surface_changed": between(broken_or_made, slab, slab).size,
        "intercalated": between(tight, adsorbate, initial.tags == SUBSURFACE).size,
    }
    return tuple(name for name in ANOMALIES if found[name])


def _bonds(system: System) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of different atoms, coded as i × n + j, within 1 and `LOOSE` times their radii."""
    radii = covalent_radii[system.numbers]
    i, j, vectors = pairs_within(system, 2 * LOOSE * radii.max() + SKIN)
    stretch = (np.linalg.norm(vectors, axis=1) - SKIN) / (radii[i] + radii[j])
    codes = i * len(system) + j
    return np.unique(codes[(stretch < 1) & (i != j)]), np.unique(
        codes[(stretch < LOOSE) & (i != j)]
    )
