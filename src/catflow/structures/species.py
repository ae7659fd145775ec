"""Molecules and atoms in vacuum, and reactions between them."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass

import numpy as np
from ase.data import atomic_numbers
from scipy.spatial import KDTree

from catflow.core.errors import InputError
from catflow.structures.checks import MIN_DISTANCE

MAX_SPECIES_ATOMS = 200  # its orbitals must fit a database document


@dataclass(frozen=True)
class Species:
    """One electronic state at one geometry. It cannot be made with an impossible spin."""

    name: str
    symbols: list[str]
    positions: list[list[float]]  # Å
    charge: int = 0
    unpaired: int = 0  # 2S

    def __post_init__(self) -> None:
        object.__setattr__(self, "symbols", [str(symbol).capitalize() for symbol in self.symbols])
        object.__setattr__(self, "positions", np.asarray(self.positions, float).tolist())
        if problem := self._geometry_problem() or self._spin_problem():
            raise InputError(f"species {self.name!r}: {problem}")

    @property
    def electrons(self) -> int:
        """All of them, those of the cores included."""
        return sum(atomic_numbers[symbol] for symbol in self.symbols) - self.charge

    @property
    def text(self) -> str:
        """How jobs take it."""
        return json.dumps(asdict(self))

    @classmethod
    def from_text(cls, text: str) -> "Species":
        """The inverse of `text`."""
        return cls(**json.loads(text))

    def _geometry_problem(self) -> str | None:
        if not 0 < len(self.symbols) <= MAX_SPECIES_ATOMS:
            return f"it has {len(self.symbols)} atoms, and may have 1 to {MAX_SPECIES_ATOMS}"
        if strays := [symbol for symbol in self.symbols if not atomic_numbers.get(symbol)]:
            return f"{strays[0]!r} is no element"
        if np.shape(self.positions) != (len(self.symbols), 3):
            return "it needs three coordinates for each atom"
        if not np.isfinite(self.positions).all():
            return "a position is not finite"
        for first, second in sorted(KDTree(self.positions).query_pairs(MIN_DISTANCE)):
            return f"atoms {first} and {second} coincide"
        return None

    def _spin_problem(self) -> str | None:
        is_proton = self.symbols == ["H"] and self.charge == 1
        if self.electrons < 1 and not is_proton:
            return f"charge {self.charge:+d} leaves it too few electrons"
        if not 0 <= self.unpaired <= self.electrons or (self.electrons - self.unpaired) % 2:
            return (
                f"with charge {self.charge} it has {self.electrons} electrons, of which "
                f"{self.unpaired} cannot be unpaired (multiplicity {self.unpaired + 1})"
            )
        return None


@dataclass(frozen=True)
class Reaction:
    """Its energy is the sum of its species' energies times their coefficients."""

    name: str
    coefficients: dict[str, float]  # negative for what is used up
    reference: float | None  # kcal/mol

    @property
    def equation(self) -> str:
        """Such as `h2o -> 2 h + o`."""
        terms: dict[bool, list[str]] = {True: [], False: []}
        for name, count in self.coefficients.items():
            terms[count > 0].append(name if abs(count) == 1 else f"{abs(count):g} {name}")
        return f"{' + '.join(terms[False])} -> {' + '.join(terms[True])}"

    def require_balance(self, species: Mapping[str, Species]) -> None:
        """Atoms must be conserved. Charge need not be: a free electron has no energy."""
        excess: dict[str, float] = defaultdict(float)
        for name, coefficient in self.coefficients.items():
            for symbol in species[name].symbols:
                excess[symbol] += coefficient
        if left := [f"{n:+g} {symbol}" for symbol, n in excess.items() if abs(n) > 1e-6]:
            raise InputError(
                f"reaction {self.name!r} ({self.equation}) is not balanced: "
                f"its products have {', '.join(left)}"
            )
