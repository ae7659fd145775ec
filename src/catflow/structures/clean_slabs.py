"""A user's slab, made ready for adsorbates."""

import logging
from dataclasses import replace

import numpy as np
from ase import Atoms
from ase.symbols import Symbols

from catflow.core.errors import InputError
from catflow.structures.checks import defect
from catflow.structures.convert import ALL_FREE, as_given
from catflow.structures.surface import heights, open_axes, periodic_box
from catflow.structures.system import ADSORBATE, SUBSURFACE, System
from catflow.structures.tags import oc20_tags

log = logging.getLogger(__name__)

FIRST_LANTHANIDE = 57


def clean_slab(atoms: Atoms, name: str, source: str = "") -> System:
    """The slab with its tags and fixed atoms, in the periodic cell that its adslabs will share.

    Its atom order and its orientation stay. The atoms' own constraints say what is fixed;
    without any, the subsurface is. If it comes with a relaxed geometry, that is taken.
    """
    system = as_given(atoms, name, source)
    if system.reference is not None:
        system = replace(system.at(system.reference), reference=None)
    if problem := defect(system):
        raise InputError(problem)
    untagged = replace(system, tags=np.zeros(len(system), int))
    axes = open_axes(untagged)
    if not axes:
        raise InputError(
            "it has no vacuum, so it is a bulk; to cut slabs from it, add --miller 111 or the like"
        )
    if len(axes) > 1:
        raise InputError("it has vacuum in several directions, so it is no slab")
    tags = _tags(system, untagged)
    fixed = system.fixed if atoms.constraints or atoms.info.get(ALL_FREE) else tags == SUBSURFACE
    if fixed.any() and not atoms.constraints:
        log.info("%s has no constraints, so its subsurface atoms are fixed", system.label)
    return _straightened(replace(system, tags=tags, fixed=fixed), axes[0])


def _tags(system: System, untagged: System) -> np.ndarray:
    try:
        tags = oc20_tags(system)
    except InputError:  # an oxide, say, on which an adsorbate could not be told from the slab
        log.warning("%s: all of its atoms are taken to belong to the slab", system.label)
    else:
        carried = tags == ADSORBATE
        if not carried.any():
            return tags
        if carried.mean() < 0.5:  # more is a sheet such as graphene, under a few metal atoms
            formula = Symbols(system.numbers[carried]).get_chemical_formula()
            raise InputError(
                f"it already carries the adsorbate {formula}; remove that or, to keep it as part "
                "of the surface, tag the slab's deep atoms 0 and all others 1, with ASE's "
                "`set_tags`, and save it as .extxyz"
            )
    # With every element passing for a metal, no atom is taken for an adsorbate.
    metals = FIRST_LANTHANIDE + np.unique(system.numbers, return_inverse=True)[1]
    return oc20_tags(replace(untagged, numbers=metals))


def _straightened(slab: System, axis: int) -> System:
    """VASP's dipole correction needs the lattice vector across the vacuum to be the normal."""
    cell, (normal, z) = periodic_box(slab), heights(slab, axis)
    positions, period = slab.positions, cell[axis] @ normal
    if np.linalg.norm(np.cross(cell[axis], normal)) > 1e-3:
        split = (z - z[0] - (positions - positions[0]) @ normal) / period
        positions = positions + np.outer(split.round(), cell[axis])
        cell[axis] = period * normal
    return replace(slab, positions=positions, cell=cell, pbc=np.ones(3, bool))
