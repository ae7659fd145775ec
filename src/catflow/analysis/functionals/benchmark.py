"""A campaign's species and reactions, and the errors that follow from them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from ase.units import kcal, mol
from pydantic import BaseModel

from catflow.analysis.intervals import ROUGH_BELOW, mean_interval
from catflow.structures.species import Reaction

KCAL_PER_MOL = kcal / mol  # eV
# Zhao, Gould and Vuckovic, Table 2: the MAE over all of TMD60 at def2-QZVP, with D3(BJ).
PUBLISHED = {"B3LYP@B3LYP": 6.00, "DM21@B3LYP": 6.88}


class Outcome(BaseModel):
    """What is known of one species, in eV. No energy here includes dispersion."""

    id: str
    status: Literal["done", "failed", "pending"]
    reason: str | None = None
    symbols: list[str]
    e_baseline: float | None = None
    e_on_baseline: float | None = None  # the functional's, on the baseline's density
    e_self_consistent: float | None = None
    e_baseline_on_self_consistent: float | None = None
    d3_baseline: float | None = None
    d3_functional: float | None = None
    baseline_strategy: str | None = None
    baseline_s2: float | None = None
    instabilities: int | None = None  # that the baseline followed
    stable: bool | None = None
    converged: bool | None = None  # the ladder, once it has run
    strategy: str | None = None
    cycles: int | None = None  # of all the ladder's strategies together
    s2: float | None = None
    seconds: float | None = None


class Method(NamedTuple):
    """A functional on a density, and the fields of an `Outcome` that make its energy."""

    name: str  # such as DM21@B3LYP
    energy: str
    dispersion: str | None

    @property
    def label(self) -> str:
        """With its dispersion correction."""
        return f"{self.name} + D3(BJ)" if self.dispersion else self.name

    @property
    def needs_ladder(self) -> bool:
        """Whether it rests on the functional's own density."""
        return self.energy.endswith("self_consistent")


class Errors(BaseModel):
    """One method's errors over some reactions."""

    method: str
    dispersion: bool
    subset: Literal["whole", "converged"]
    n: int
    mae: float
    ci_low: float | None
    ci_high: float | None
    rough: bool
    median: float  # of the absolute errors
    mean_signed: float
    published_mae: float | None


@dataclass(frozen=True)
class Benchmark:
    """One campaign."""

    name: str
    data: str  # the data set, and how it was cut down
    basis: str
    baseline: str
    functional: str
    self_consistent: bool
    reactions: Sequence[Reaction]
    species: Mapping[str, Outcome]

    def methods(self) -> Iterator[Method]:
        """The combinations, with D3(BJ) where a functional has parameters for it, then without."""
        a, b = self.baseline, self.functional
        methods = [
            Method(f"{a}@{a}", "e_baseline", "d3_baseline"),
            Method(f"{b}@{a}", "e_on_baseline", "d3_functional"),
            Method(f"{b}@{b}", "e_self_consistent", "d3_functional"),
            Method(f"{a}@{b}", "e_baseline_on_self_consistent", "d3_baseline"),
        ][: 4 if self.self_consistent else 2]
        for method in methods:
            if any(getattr(s, str(method.dispersion)) is not None for s in self.species.values()):
                yield method
        yield from (method._replace(dispersion=None) for method in methods)

    def energies(self, method: Method) -> np.ndarray:
        """Of each reaction; NaN where a species has none."""
        fields = list(filter(None, (method.energy, method.dispersion)))
        totals = {
            name: np.array([getattr(outcome, field) for field in fields], float).sum()
            for name, outcome in self.species.items()
        }
        sums = [sum(c * totals[name] for name, c in r.coefficients.items()) for r in self.reactions]
        return np.array(sums, float) / KCAL_PER_MOL

    def errors(self, method: Method) -> np.ndarray:
        """Each reaction's energy less its reference; NaN if it lacks either."""
        return self.energies(method) - np.array([r.reference for r in self.reactions], float)

    def where_ladder(self, converged: bool) -> np.ndarray:
        """The reactions all of whose species converged, or else those of which one did not."""
        among = all if converged else any
        flags = [
            among(self.species[name].converged is converged for name in reaction.coefficients)
            for reaction in self.reactions
        ]
        return np.array(flags, bool)

    def statistics(self) -> list[Errors]:
        """Over the whole set on the baseline's density, and over the converged subset for all."""
        errors, converged = {m: self.errors(m) for m in self.methods()}, self.where_ladder(True)
        cases: list[tuple[Method, Literal["whole", "converged"], np.ndarray]] = []
        cases += [(m, "whole", own) for m, own in errors.items() if not m.needs_ladder]
        cases += [(m, "converged", own[converged]) for m, own in errors.items()]
        known = [(m, subset, own[np.isfinite(own)]) for m, subset, own in cases]
        return [self._summarised(*case) for case in known if case[2].size]

    def _summarised(
        self, method: Method, subset: Literal["whole", "converged"], errors: np.ndarray
    ) -> Errors:
        mae, low, high = mean_interval(np.abs(errors))
        as_published = (self.data, self.basis.lower(), subset) == ("tmd60", "def2-qzvp", "whole")
        is_whole = method.dispersion and len(errors) == len(self.reactions)
        return Errors(
            method=method.name,
            dispersion=bool(method.dispersion),
            subset=subset,
            n=len(errors),
            mae=mae,
            ci_low=max(low, 0) if len(errors) > 1 else None,
            ci_high=high if len(errors) > 1 else None,
            rough=len(errors) < ROUGH_BELOW,
            median=float(np.median(np.abs(errors))),
            mean_signed=float(errors.mean()),
            published_mae=PUBLISHED.get(method.name) if as_published and is_whole else None,
        )
