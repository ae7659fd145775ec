"""Which ML minima of one adsorbate on one slab are worth DFT."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from catflow.analysis.screening.outcomes import Minimum, Outcome
from catflow.core.errors import InputError, require_positive, unknown
from catflow.structures.anomalies import ANOMALIES
from catflow.structures.symmetry import SurfaceSymmetry

SAME_PLACE = 0.3  # Å
SAME_ENERGY = 0.05  # eV, within which an adsorbate that has only turned about its bond is the same
MAX_RANDOM_SITES = 10_000


@dataclass(frozen=True)
class Rules:
    """How widely to search, for each adsorbate on each slab."""

    random_sites: int = 20  # besides the symmetry-distinct ones
    top_k: int = 3  # the minima that get DFT
    spares: int = 3  # how many more may take the place of one that fails or turns anomalous
    allow: list[str] = field(default_factory=list)  # anomalies that disqualify no minimum

    def __post_init__(self) -> None:
        require_positive(self, "top_k")
        if self.spares < 0:
            raise InputError(f"spares cannot be negative, but is {self.spares}")
        if not 0 <= self.random_sites <= MAX_RANDOM_SITES:
            raise InputError(f"random_sites must be from 0 to {MAX_RANDOM_SITES:,}")
        if strays := [name for name in self.allow if name not in ANOMALIES]:
            raise InputError(f"allow: {unknown('anomaly', strays[0], ANOMALIES)}")

    def faults(self, minimum: Minimum) -> list[str]:
        """The anomalies that disqualify it."""
        return [name for name in minimum.anomalies if name not in self.allow]


class Shortlist(NamedTuple):
    """The placements of one adsorbate on one slab, sifted by their ML minima."""

    candidates: list[Outcome]  # distinct and without anomalies, lowest first
    duplicates: dict[str, str]  # by id, the name of the candidate that stands for each


def groups(outcomes: Iterable[Outcome]) -> dict[tuple[str, str], list[Outcome]]:
    """The placements, by slab and adsorbate."""
    found = defaultdict(list)
    for outcome in outcomes:
        if outcome.slab and outcome.adsorbate:
            found[outcome.slab, outcome.adsorbate].append(outcome)
    return found


def shortlist(placements: Sequence[Outcome], symmetry: SurfaceSymmetry, rules: Rules) -> Shortlist:
    """One that has been given to DFT stays a candidate, whatever is found later."""
    minima = {p.id: p.ml for p in placements if p.ml and (p.is_chosen or not rules.faults(p.ml))}
    usable = [placement for placement in placements if placement.id in minima]
    candidates: list[Outcome] = []
    duplicates = {}
    for placement in sorted(usable, key=lambda p: (not p.is_chosen, minima[p.id].energy, p.id)):
        own = minima[placement.id]
        twins = (other for other in candidates if is_same(own, minima[other.id], symmetry))
        if not placement.is_chosen and (twin := next(twins, None)):
            duplicates[placement.id] = twin.name
        else:
            candidates.append(placement)
    return Shortlist(sorted(candidates, key=lambda p: (minima[p.id].energy, p.id)), duplicates)


def is_same(first: Minimum, second: Minimum, symmetry: SurfaceSymmetry) -> bool:
    """Whether two minima are one, but for the slab's symmetry, like atoms and a free rotation."""
    numbers, ends = np.array(first.numbers), np.array([first.positions, second.positions])
    is_rotamer = first.bound == second.bound and abs(first.energy - second.energy) < SAME_ENERGY
    atoms = first.bound if is_rotamer and first.bound else slice(None)
    return symmetry.maps(numbers[atoms], ends[0, atoms], ends[1, atoms], SAME_PLACE)


def next_for_dft(
    outcomes: Sequence[Outcome], symmetries: Mapping[str, SurfaceSymmetry], rules: Rules
) -> list[Outcome]:
    """The placements whose turn it is now that nothing is pending, and their references."""
    due = [
        placement
        for (slab, _), own in groups(outcomes).items()
        for placement in due_among(shortlist(own, symmetries[slab], rules).candidates, rules)
    ]
    slabs = {placement.slab for placement in due}
    held = (outcome for outcome in outcomes if due and outcome.status == "held")
    return [o for o in held if o.kind == "gas" or (o.kind == "slab" and o.slab in slabs)] + due


def due_among(candidates: Sequence[Outcome], rules: Rules) -> list[Outcome]:
    """Those of one shortlist that should have DFT, and have not been given to it."""

    def is_lost(c: Outcome) -> bool:
        return c.status == "failed" or bool(c.dft and rules.faults(c.dft))

    standing = [c for c in candidates[: rules.top_k + rules.spares] if not is_lost(c)]
    return [candidate for candidate in standing[: rules.top_k] if not candidate.is_chosen]
