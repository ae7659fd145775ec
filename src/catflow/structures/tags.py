"""OC20's tags for structures that have none, or whose tags mean something else."""

from dataclasses import replace

import numpy as np
from ase.data import atomic_numbers, chemical_symbols

from catflow.core.errors import InputError
from catflow.structures.geometry import pairs_within
from catflow.structures.surface import facing, heights, open_axes, slab_axis
from catflow.structures.system import ADSORBATE, SUBSURFACE, SURFACE, System

NON_METALS = [atomic_numbers[s] for s in ["H", "C", "N", "O", "F", "P", "S", "Cl", "Br", "I"]]
# Adsorbates are made of these, so a slab that contains one may also have it adsorbed.
LIGHT = NON_METALS[:4]
SURFACE_DEPTH = 2.0  # Å below the top atom, as in OC20
PLANAR = 0.25  # Å: atoms whose heights differ by less are in one plane
DETACHED = 3.5  # Å from the slab: so far out, an atom belongs to neither face
HOW_TO_TAG = "set tags: 0 subsurface, 1 surface, 2 adsorbate"


def oc20_tags(system: System) -> np.ndarray:
    """Tags (n,): the system's own as far as they are OC20's, and otherwise inferred.

    Fixed atoms are the subsurface, unless they are none or all of the slab.
    """
    if not _has_oc20_tags(system):
        system = replace(system, tags=np.where(_adsorbate(system), ADSORBATE, SURFACE))
    elif SURFACE in system.tags:
        return system.tags
    slab, axis = system.tags != ADSORBATE, slab_axis(system)
    subsurface = system.fixed
    if axis is not None and len(set(system.fixed[slab])) == 1:
        subsurface = _subsurface(system, axis)
    return np.where(slab, np.where(subsurface, SUBSURFACE, SURFACE), ADSORBATE)


def _has_oc20_tags(system: System) -> bool:
    """False if there are no tags, or if they plainly mean something else.

    ASE's slab builders give 0 to an adsorbate, 1 to the top layer and 2 to the one below.
    """
    numbers, tags = system.numbers, system.tags
    if not tags.any() or tags.min() < 0 or tags.max() > ADSORBATE:
        return False
    one, two = numbers[tags == 1], numbers[tags == 2]
    alike = np.array_equal(np.sort(one), np.sort(two)) or not np.isin(two, NON_METALS).any()
    if len(one) == len(two) and alike and _has_second_layer(system):
        return False
    light = np.isin(numbers, LIGHT)
    marked = any(np.array_equal(light, tags == tag) for tag in (SUBSURFACE, SURFACE))
    return not (marked and light.any() and not light.all())


def _has_second_layer(system: System) -> bool:
    """Whether tag 2 lies wholly below tag 1, along the lattice vector that leaves the surface."""
    untagged = replace(system, tags=np.zeros_like(system.tags))
    axis = slab_axis(untagged)
    z = system.positions[:, 2] if axis is None else heights(untagged, axis)[1]
    return z[system.tags == 2].max() < z[system.tags == 1].min()


def _adsorbate(system: System) -> np.ndarray:
    """Which atoms (n,) are the adsorbate, judged by elements and heights."""

    def with_adsorbate(atoms: np.ndarray) -> System:
        return replace(system, tags=np.where(atoms, ADSORBATE, SURFACE))

    non_metal = np.isin(system.numbers, NON_METALS)
    axis = slab_axis(with_adsorbate(np.zeros_like(non_metal)))
    if axis is None:
        axis = slab_axis(with_adsorbate(non_metal))
    if axis is None:
        if not open_axes(with_adsorbate(non_metal)):
            raise InputError(f"it has no vacuum, so it is no slab; add some, or {HOW_TO_TAG}")
        return non_metal  # a molecule, a cluster or a wire
    found = non_metal if non_metal.all() else _on_one_side(with_adsorbate(non_metal), axis)
    if found.all() or slab_axis(with_adsorbate(found)) != axis:
        raise InputError(f"its slab is made of non-metals, like an adsorbate; {HOW_TO_TAG}")
    return found


def _on_one_side(system: System, axis: int) -> np.ndarray:
    """The atoms of each non-metal that occurs in only one half of the slab.

    Depth would not do: on a rough surface, an adsorbate can lie far below the highest atom.
    """
    non_metal = np.isin(system.numbers, NON_METALS)
    _, z = heights(system, axis)
    half = np.abs(z[~non_metal]).max()
    is_adsorbate = np.zeros(len(system), bool)
    for number in np.unique(system.numbers[non_metal]):
        atoms, symbol = system.numbers == number, chemical_symbols[number]
        near = z[atoms & (np.abs(z) < half + DETACHED)]
        if (near > PLANAR).all() or (near < -PLANAR).all():
            is_adsorbate |= atoms
        elif number in LIGHT and (np.abs(near) > half + PLANAR).all():
            raise InputError(
                f"{symbol} lies on both faces, as an adsorbate or as part of the slab; {HOW_TO_TAG}"
            )
        elif number in LIGHT and not _ends_alike(z[atoms], half):
            raise InputError(
                f"{symbol} occurs both in the slab and on top of it, so the adsorbate cannot be "
                f"told from the slab; {HOW_TO_TAG}"
            )
    return is_adsorbate


def _ends_alike(z: np.ndarray, half: float) -> bool:
    """Whether an element sticks out of neither face, or out of both in the same way."""
    top, bottom = max(z.max() - half, 0), max(-z.min() - half, 0)
    as_many = (z > half + 2 * PLANAR).sum() == (z < -half - 2 * PLANAR).sum()
    return as_many and abs(top - bottom) < 2 * PLANAR


def _subsurface(system: System, axis: int) -> np.ndarray:
    """OC20's rule: the surface is near the top, or undercoordinated and in the upper half."""
    slab = system.tags != ADSORBATE
    _, z = heights(system, axis)
    z = z * facing(system, z)
    i, j, vectors = pairs_within(system, 5.0)
    within_slab = slab[i] & slab[j]
    i, distances = i[within_slab], np.linalg.norm(vectors[within_slab], axis=1)
    nearest = np.full(len(system), np.inf)
    np.minimum.at(nearest, i, distances)
    coordination = np.bincount(i[distances < 1.2 * nearest[i]], minlength=len(system))
    highest = np.zeros(len(chemical_symbols), int)
    np.maximum.at(highest, system.numbers, coordination)
    exposed = (coordination < highest[system.numbers]) & (z > z[slab].mean() + 0.01)
    return ~exposed & (z < z[slab].max() - SURFACE_DEPTH)
