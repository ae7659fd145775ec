"""The gas-phase molecules that an adsorption energy refers to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np
from ase import Atoms
from ase.collections import g2
from ase.data import atomic_numbers

from catflow.core.errors import InputError, unknown
from catflow.structures.molecules import Adsorbate
from catflow.structures.system import ADSORBATE, System

# Those of H, C, N and O are OC20's. O2 is avoided, since GGAs overbind it.
SOURCES = {"H": "H2", "O": "H2O", "C": "CO", "N": "N2"}
SOURCES |= {"S": "H2S", "P": "PH3", "F": "HF", "Cl": "HCl"}
G2_NAMES = {"H2S": "SH2", "CH2O": "H2CO"}  # where ASE's differ from the usual ones
MIN_BOX = 6.0  # Å


@dataclass(frozen=True)
class Gases:
    """`sources` names the molecule that an element comes from, where that is not the usual one."""

    sources: dict[str, str] = field(default_factory=dict)
    box: float = 15.0  # Å

    def __post_init__(self) -> None:
        if not MIN_BOX <= self.box <= 50:
            raise InputError(f"box must be from {MIN_BOX:g} to 50 Å, not {self.box:g}")
        for element, name in self.sources.items():
            if element not in atomic_numbers:
                raise InputError(f"sources: {unknown('element', element, atomic_numbers)}")
            if element not in _molecule(name).symbols:
                raise InputError(f"sources: {name} has no {element}")

    def reaction(self, adsorbate: Adsorbate) -> dict[str, float]:
        """How many of each molecule go into the adsorbate; those that are released count less."""
        sources, elements = SOURCES | self.sources, list(dict.fromkeys(adsorbate.atoms.symbols))
        for element in elements:  # it grows by what the molecules bring along
            if element not in sources:
                raise InputError(
                    f"{adsorbate.name}: there is no gas to take {element} from: "
                    f"name one in gas.sources.{element}"
                )
            elements.extend(sorted(set(_molecule(sources[element]).symbols) - set(elements)))
        names = list(dict.fromkeys(sources[element] for element in elements))

        def counts(atoms: Atoms) -> list[int]:
            return [atoms.symbols.count(element) for element in elements]

        matrix, wanted = np.array([counts(_molecule(n)) for n in names]).T, counts(adsorbate.atoms)
        amounts, _, rank, _ = np.linalg.lstsq(matrix, wanted)
        if rank < len(names) or not np.allclose(matrix @ amounts, wanted):
            raise InputError(
                f"{adsorbate.name} cannot be made from {', '.join(names)} in exactly one way: "
                "change gas.sources"
            )
        exact = {name: float(_fraction(n)) for name, n in zip(names, amounts, strict=True)}
        return {name: amount for name, amount in exact.items() if amount}

    def boxed(self, name: str) -> System:
        """The molecule, in a box whose unequal sides lift the degeneracy of its orbitals."""
        atoms = _molecule(name)
        atoms.cell = self.box + np.array([0.0, 0.25, 0.5])
        atoms.center()
        return System(
            id=name,
            numbers=atoms.numbers,
            positions=atoms.positions.round(6),
            cell=np.array(atoms.cell),
            pbc=np.ones(3, bool),
            tags=np.full(len(atoms), ADSORBATE),
            fixed=np.zeros(len(atoms), bool),
        )


def is_open_shell(name: str) -> bool:
    """Whether the molecule's ground state has unpaired electrons."""
    return bool(_molecule(name).get_initial_magnetic_moments().any())


def equation(adsorbate: str, reaction: Mapping[str, float]) -> str:
    """Such as `* + H2O → *OH + 1/2 H2`."""

    def side(sign: int) -> list[str]:
        amounts = {name: _fraction(sign * amount) for name, amount in reaction.items()}
        return [name if n == 1 else f"{n} {name}" for name, n in amounts.items() if n > 0]

    return f"{' + '.join(['*', *side(1)])} → {' + '.join([adsorbate, *side(-1)])}"


def _fraction(amount: float) -> Fraction:
    return Fraction(amount).limit_denominator(1000)


def _molecule(name: str) -> Atoms:
    if not g2.has(G2_NAMES.get(name, name)):
        raise InputError(unknown("gas", name, [*g2.names, *G2_NAMES]))
    return g2[G2_NAMES.get(name, name)]
