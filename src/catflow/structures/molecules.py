"""Adsorbates by name, or from a user's molecule."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from ase import Atoms
from ase.data import covalent_radii

from catflow.core.errors import InputError, unknown
from catflow.core.hashing import digest
from catflow.structures.anomalies import SKIN
from catflow.structures.checks import defect
from catflow.structures.convert import as_given
from catflow.structures.sketches import sketched
from catflow.structures.system import ADSORBATE

MAX_ATOMS = 200


class _Entry(NamedTuple):
    sketch: str
    binding: tuple[int, ...] = (0,)


# Named as in OC20, less the stars: the atom that binds comes first.
LIBRARY = {
    "H": _Entry("H"),
    "O": _Entry("O"),
    "C": _Entry("C"),
    "N": _Entry("N"),
    "OH": _Entry("OH"),
    "OH2": _Entry("O(H)H"),
    "O2": _Entry("O=O"),
    "OOH": _Entry("OOH"),
    "CO": _Entry("C#O"),
    "CH": _Entry("#CH"),
    "CH2": _Entry("=C(H)H"),
    "CH3": _Entry("C(H)(H)H"),
    "CHO": _Entry("C(H)=O", (0, 2)),
    "COH": _Entry("#COH"),
    "CHOH": _Entry("=C(H)OH"),
    "CH2O": _Entry("C(H)(H)O", (0, 3)),
    "CH2OH": _Entry("C(OH)(H)H"),
    "OCH3": _Entry("OC(H)(H)H"),
    "OHCH3": _Entry("O(H)C(H)(H)H"),
    "COOH": _Entry("C(=O)OH"),
    "OCHO": _Entry("OC(H)=O"),
    "CC": _Entry("C#C"),
    "CCH": _Entry("C#CH"),
    "CCH2": _Entry("=C=C(H)H"),
    "CCH3": _Entry("#CC(H)(H)H"),
    "CCO": _Entry("=C=C=O"),
    "CHCH": _Entry("C(H)=CH", (0, 2)),
    "CHCH2": _Entry("C(H)=C(H)H"),
    "CHCH3": _Entry("=C(H)C(H)(H)H"),
    "CHCO": _Entry("C(H)=C=O"),
    "CH2CH3": _Entry("C(C(H)(H)H)(H)H"),
    "COCH3": _Entry("C(=O)C(H)(H)H"),
    "COCHO": _Entry("C(=O)C(H)=O"),
    "OCH2CH3": _Entry("OC(C(H)(H)H)(H)H"),
    "CN": _Entry("C#N", (0, 1)),
    "NH": _Entry("#NH"),
    "NH2": _Entry("=N(H)H"),
    "NH3": _Entry("N(H)(H)H"),
    "N2": _Entry("N#N"),
    "NNH": _Entry("=N=NH"),
    "NNH2": _Entry("=N=N(H)H"),
    "NHNH": _Entry("N(H)=NH", (0, 2)),
    "NO": _Entry("=N=O"),
    "NOH": _Entry("#NOH"),
    "NO2": _Entry("N(=O)O", (0, 1)),
    "NO3": _Entry("ON(=O)O"),
    "SH": _Entry("SH"),
    "S": _Entry("S"),
}
ALIASES = {"H2O": "OH2", "HCO": "CHO", "HCOO": "OCHO", "CH3O": "OCH3", "CH3OH": "OHCH3"}


@dataclass(frozen=True, eq=False)
class Adsorbate:
    """A molecule or fragment, and the atoms by which it may bind."""

    name: str
    atoms: Atoms  # as it would stand on a surface below it, if it bound by the first of `binding`
    binding: tuple[int, ...] = (0,)
    is_own: bool = False  # whether it is a user's, and not the library's

    @property
    def checksum(self) -> str:
        """A hash of all that its placements depend on."""
        return digest(self.atoms.numbers, self.atoms.positions.round(5) + 0.0, self.binding)

    def standing_on(self, atom: int) -> Atoms:
        """A tagged copy with that atom at the origin and the others above it."""
        atoms = self.atoms if atom == self.binding[0] else upright(self.atoms, atom)
        positions = atoms.positions - atoms.positions[atom]
        return Atoms(atoms.numbers, positions, tags=[ADSORBATE] * len(atoms))


def named_adsorbate(name: str) -> Adsorbate:
    """One of the `LIBRARY`. Stars are ignored, so `*CO` and `CO` are the same."""
    plain = name.replace("*", "").strip()
    plain = ALIASES.get(plain, plain)
    if plain not in LIBRARY:
        asked = plain.upper() if plain.upper() in LIBRARY | ALIASES else plain
        problem = unknown("adsorbate", asked, [*LIBRARY, *ALIASES])
        raise InputError(problem.replace(repr(asked), repr(name), 1))
    return Adsorbate(f"*{plain}", sketched(LIBRARY[plain].sketch), LIBRARY[plain].binding)


def upright(molecule: Atoms, atom: int) -> Atoms:
    """A copy, turned so that the middle of the molecule is straight above `atom`."""
    turned = molecule.copy()
    towards_middle = turned.positions.mean(axis=0) - turned.positions[atom]
    if np.linalg.norm(towards_middle) > 0.05:
        turned.rotate(towards_middle, "z")
    elif len(turned) > 2:  # the middle atom of CO2 or NO3: the molecule lies flat
        turned.rotate(np.linalg.svd(turned.positions - turned.positions[atom])[2][-1], "z")
    return turned


def own_adsorbate(name: str, molecule: Atoms, binding: Sequence[int] = ()) -> Adsorbate:
    """A user's molecule, in any orientation and any box. By default its first atom binds."""
    binding = tuple(dict.fromkeys(binding)) or (0,)
    system = as_given(Atoms(molecule.numbers, molecule.positions), name, "")
    if problem := defect(system):
        raise InputError(problem)
    if len(molecule) > MAX_ATOMS:
        raise InputError(f"it has {len(molecule)} atoms, and an adsorbate can have {MAX_ATOMS}")
    if strays := [atom for atom in binding if not 0 <= atom < len(molecule)]:
        raise InputError(f"it cannot bind by atom {strays[0]}: it has 0 to {len(molecule) - 1}")
    return Adsorbate(f"*{name}", upright(_in_one_piece(molecule), binding[0]), binding, True)


def _in_one_piece(molecule: Atoms) -> Atoms:
    """Without its box, across whose faces it may have been wrapped."""
    from scipy.sparse.csgraph import breadth_first_order

    vectors = molecule.get_all_distances(mic=molecule.cell.rank == 3, vector=True)
    radii = covalent_radii[molecule.numbers]
    bonds = np.linalg.norm(vectors, axis=-1) < radii[:, None] + radii + SKIN
    order, parents = breadth_first_order(bonds, 0)
    if len(order) < len(molecule):
        raise InputError("it is not one molecule: some of its atoms have no bond to the others")
    positions = np.zeros((len(molecule), 3))
    for atom in order[1:]:
        positions[atom] = positions[parents[atom]] + vectors[parents[atom], atom]
    return Atoms(molecule.numbers, positions)
