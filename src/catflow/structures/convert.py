"""Between ASE's Atoms and the System record."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from ase import Atoms
from ase.calculators.singlepoint import SinglePointCalculator
from ase.constraints import FixAtoms, FixCartesian, FixScaled

from catflow.core.errors import InputError, naming
from catflow.structures.checks import malformation, require_size, require_whole_atoms
from catflow.structures.system import SUBSURFACE, Energy, System, structure_label
from catflow.structures.tags import oc20_tags

log = logging.getLogger(__name__)

REFERENCE = "pos_relaxed"  # the per-atom array that holds a reference geometry, named as in OC20
ALL_FREE = "all_free"  # in `info`, since files cannot hold an empty constraint
INDUCED = 0.2  # of the largest moment: smaller ones follow from their neighbours


def from_atoms(atoms: Atoms, name: str = "0", source: str = "") -> System:
    """The System for `atoms`, whose id is `info["id"]` or else `name`.

    Tags are inferred unless they are OC20's. The atoms' own constraints say what is fixed;
    without any, the subsurface is.
    """
    name = str(atoms.info.get("id", name))
    with naming(structure_label(source, name)):
        system = as_given(atoms, name, source)
        if malformation(system):
            return system  # it fails by itself later, and the other structures go on
        tags = oc20_tags(system)
    has_mask = atoms.constraints or atoms.info.get(ALL_FREE)
    return replace(system, tags=tags, fixed=system.fixed if has_mask else tags == SUBSURFACE)


def from_many(atoms_list: Sequence[Atoms], sources: Sequence[str] = ()) -> list[System]:
    """Convert each structure, and log once what had to be inferred."""
    systems = [
        from_atoms(atoms, str(index), sources[index] if sources else "")
        for index, atoms in enumerate(atoms_list)
    ]
    pairs = list(zip(atoms_list, systems, strict=True))
    retagged = [s for atoms, s in pairs if not np.array_equal(atoms.get_tags(), s.tags)]
    pinned = [s for atoms, s in pairs if s.fixed.any() and not atoms.constraints]
    for changed, what in (
        (retagged, "tags were absent, partial or layer numbers, so they were inferred"),
        (pinned, "there were no constraints, so the subsurface atoms (tag 0) are fixed"),
    ):
        if changed:
            others = f" and {len(changed) - 1} more" if len(changed) > 1 else ""
            log.warning("%s%s: %s", changed[0].label, others, what)
    return systems


def as_given(atoms: Atoms, name: str, source: str) -> System:
    """The System with the atoms' own tags and constraints, and nothing inferred."""
    require_size(len(atoms))
    if isinstance(sites := atoms.info.get("occupancy"), dict):  # from ASE's CIF reader
        require_whole_atoms(share for site in sites.values() for share in site.items())
    reference = atoms.arrays.get(REFERENCE)
    if reference is not None and (
        reference.shape != atoms.positions.shape or not np.isfinite(reference).all()
    ):
        raise InputError(f"{REFERENCE} must have three finite numbers for each atom")
    stored = atoms.calc.results if isinstance(atoms.calc, SinglePointCalculator) else {}
    energy = None
    if "energy" in stored:
        kind, settings = (
            atoms.info.get("energy_kind", "total"),
            atoms.info.get("settings", "unknown"),
        )
        energy = Energy(float(stored["energy"]), kind, str(settings))
    return System(
        id=name,
        numbers=atoms.get_atomic_numbers(),
        positions=atoms.get_positions(),
        cell=np.array(atoms.cell),
        pbc=atoms.get_pbc(),
        tags=atoms.get_tags(),
        fixed=_fixed_mask(atoms),
        reference=None if reference is None else np.array(reference, float),
        energy=energy,
        forces=stored.get("forces"),
        spins=_spins(atoms),
        source=source,
    )


def to_atoms(system: System, original: Atoms | None = None) -> Atoms:
    """ASE's form of a system. It keeps the other arrays and the `info` of `original`."""
    atoms = (
        Atoms(system.numbers, cell=system.cell, pbc=system.pbc)
        if original is None
        else original.copy()
    )
    atoms.positions = system.positions
    atoms.set_tags(system.tags)
    atoms.set_constraint(FixAtoms(mask=system.fixed) if system.fixed.any() else None)
    if SUBSURFACE in system.tags and not system.fixed.any():
        atoms.info[ALL_FREE] = True
    atoms.info["id"] = system.id
    if system.reference is not None:
        atoms.set_array(REFERENCE, system.reference)
    if system.spins is not None and not atoms.has("initial_magmoms"):
        atoms.set_initial_magnetic_moments(system.spins)
    labels: dict[str, object] = {} if system.forces is None else {"forces": system.forces}
    if system.energy is not None:
        labels["energy"] = system.energy.value
        atoms.info |= {"energy_kind": system.energy.kind, "settings": system.energy.settings}
    for name in labels:  # extxyz cannot hold two things of one name
        for own in (atoms.info, atoms.arrays):
            if name in own:
                own[f"input_{name}"] = own.pop(name)
    if labels:
        atoms.calc = SinglePointCalculator(atoms, **labels)
    return atoms


def _spins(atoms: Atoms) -> np.ndarray | None:
    """Only the signs are taken: pw.x's files have shares of the valence, and others have μB."""
    if not atoms.has("initial_magmoms") or not len(atoms):
        return None
    vectors = atoms.get_initial_magnetic_moments().reshape(len(atoms), -1)
    along = vectors @ vectors[np.linalg.norm(vectors, axis=1).argmax()]
    signs = np.where(np.abs(along) > INDUCED * along.max(), np.sign(along), 0).astype(int)
    return signs if (signs < 0).any() else None


def _fixed_mask(atoms: Atoms) -> np.ndarray:
    fixed = np.zeros(len(atoms), bool)
    for constraint in atoms.constraints:
        by_direction = isinstance(constraint, FixCartesian | FixScaled)
        if isinstance(constraint, FixAtoms) or (by_direction and constraint.mask.all()):
            fixed[constraint.index] = True
        elif by_direction and constraint.mask.any():
            raise InputError(
                f"atom {constraint.index[0]} is fixed in some directions only, which is not "
                "supported: an atom is either wholly fixed or free"
            )
        elif not by_direction:
            raise InputError(
                f"its {type(constraint).__name__} constraint is not supported: "
                "an atom is either wholly fixed or free"
            )
    return fixed
