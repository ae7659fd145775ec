"""Adsorption energies, and the order that they put the minima in."""

from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import BaseModel

from catflow.analysis.screening.candidates import (
    SAME_ENERGY,
    Rules,
    Shortlist,
    due_among,
    groups,
    is_same,
    shortlist,
)
from catflow.analysis.screening.energies import Terms, adsorption_energy
from catflow.analysis.screening.outcomes import Outcome
from catflow.core.errors import CatflowError
from catflow.structures.gases import equation
from catflow.structures.symmetry import SurfaceSymmetry

Reaction = Mapping[str, float]  # how many of each gas molecule go into an adsorbate
Fate = Literal["ranked", "pending", "candidate", "duplicate", "anomalous", "failed"]


class Entry(BaseModel):
    """One placement. Only a `ranked` one has a rank; a `candidate` has had no DFT."""

    id: str
    placement: str
    fate: Fate
    note: str | None = None  # the cause of its fate, or what to bear in mind
    rank: int | None = None
    site: str | None = None
    adsorption_energy: float | None = None  # eV
    dft_energy: float | None = None  # eV, total
    dft_fmax: float | None = None  # eV/Å
    dft_evaluations: int | None = None
    ml_rank: int | None = None
    ml_relative_energy: float | None = None  # eV above the lowest candidate


class Ranking(BaseModel):
    """One adsorbate on one slab."""

    slab: str
    adsorbate: str
    reaction: str
    slab_energy: float | None = None  # eV
    gas_energy: float | None = None  # eV, of the reaction's molecules together
    entries: list[Entry]  # the ranked ones first, lowest first
    warnings: list[str] = []

    @property
    def best(self) -> Entry | None:
        """The lowest sound minimum by DFT or, until DFT has been asked, by the potential."""
        first = self.entries[0]
        has_dft = any(entry.ml_rank and entry.fate != "candidate" for entry in self.entries)
        return first if first.rank or (first.ml_rank and not has_dft) else None


def rankings(
    outcomes: Sequence[Outcome],
    symmetries: Mapping[str, SurfaceSymmetry],
    reactions: Mapping[str, Reaction],
    rules: Rules,
) -> list[Ranking]:
    """For each adsorbate, its slabs in order of their lowest adsorption energy."""
    references: dict[tuple[str, str], Outcome]
    references = {(o.kind, o.name): o for o in outcomes if o.kind != "placement"}
    found = []
    for (slab, adsorbate), placements in groups(outcomes).items():
        reaction, sifted = reactions[adsorbate], shortlist(placements, symmetries[slab], rules)
        ranking = Ranking(
            slab=slab,
            adsorbate=adsorbate,
            reaction=equation(adsorbate, reaction),
            entries=_entries(placements, sifted, symmetries[slab], rules),
        )
        if references:  # a screening without DFT has none
            gases = [(references["gas", name], amount) for name, amount in reaction.items()]
            _refer(ranking, {p.id: p for p in placements}, [(references["slab", slab], 1), *gases])
        ranking.warnings += _doubts(
            ranking, bool(references and due_among(sifted.candidates, rules))
        )
        found.append(ranking)
    adsorbates = list(dict.fromkeys(ranking.adsorbate for ranking in found))
    return sorted(found, key=lambda r: (adsorbates.index(r.adsorbate), _lowest(r)))


def _entries(
    placements: Sequence[Outcome], sifted: Shortlist, symmetry: SurfaceSymmetry, rules: Rules
) -> list[Entry]:
    entries = {placement.id: _entry(placement, sifted, rules) for placement in placements}
    _rank(entries, placements, symmetry)
    return sorted(entries.values(), key=_order)


def _entry(placement: Outcome, sifted: Shortlist, rules: Rules) -> Entry:
    fate, note = _fate(placement, sifted, rules)
    minimum, ids = placement.dft or placement.ml, [c.id for c in sifted.candidates]
    lowest = sifted.candidates[0].ml if ids else None
    return Entry(
        id=placement.id,
        placement=placement.name,
        fate=fate,
        note=note,
        site=minimum.site if minimum else None,
        dft_energy=placement.dft.energy if placement.dft else None,
        dft_fmax=placement.dft_fmax,
        dft_evaluations=placement.dft_evaluations,
        ml_rank=ids.index(placement.id) + 1 if placement.id in ids else None,
        ml_relative_energy=placement.ml.energy - lowest.energy if placement.ml and lowest else None,
    )


def _fate(placement: Outcome, sifted: Shortlist, rules: Rules) -> tuple[Fate, str | None]:
    minimum = placement.dft or placement.ml
    if placement.status in ("failed", "pending") or not minimum:
        return "failed" if placement.status == "failed" else "pending", placement.reason
    if faults := rules.faults(minimum):
        return "anomalous", f"{', '.join(faults)} under {'DFT' if placement.dft else 'ML'}"
    if placement.id in sifted.duplicates:
        return "duplicate", f"as {sifted.duplicates[placement.id]} under ML"
    return "ranked" if placement.dft else "candidate", ", ".join(minimum.anomalies) or None


def _rank(
    entries: Mapping[str, Entry], placements: Sequence[Outcome], symmetry: SurfaceSymmetry
) -> None:
    """Number the distinct DFT minima. Two ML minima may have run into one."""
    minima = {p.id: p.dft for p in placements if p.dft and entries[p.id].fate == "ranked"}
    distinct: list[str] = []
    for name in sorted(minima, key=lambda name: (minima[name].energy, name)):
        if twin := next((o for o in distinct if is_same(minima[name], minima[o], symmetry)), None):
            entries[name].fate = "duplicate"
            entries[name].note = f"as {entries[twin].placement} under DFT"
        else:
            distinct.append(name)
            entries[name].rank = len(distinct)


def _refer(ranking: Ranking, placements: Mapping[str, Outcome], references: Terms) -> None:
    """Give the entries that have a DFT energy their adsorption energy, or say what is missing."""
    for reference, _ in references:
        what = "the clean slab" if reference.kind == "slab" else f"the gas {reference.name}"
        if reference.status == "failed":
            ranking.warnings.append(f"no adsorption energy without {what}: {reference.reason}")
        elif reference.status == "pending":
            ranking.warnings.append(f"{what} is still being computed")
        elif reference.dft and reference.dft.anomalies:
            ranking.warnings.append(f"{what} changed its bonds as it relaxed")
    energies = [amount * reference.dft.energy for reference, amount in references if reference.dft]
    if len(energies) < len(references):
        return
    ranking.slab_energy, ranking.gas_energy = energies[0], sum(energies[1:])
    for entry in ranking.entries:
        try:
            if entry.dft_energy is not None:
                entry.adsorption_energy = adsorption_energy(placements[entry.id], references)
        except CatflowError as error:
            ranking.warnings.append(f"{entry.placement} has no adsorption energy, as {error}")


def _doubts(ranking: Ranking, is_due: bool) -> list[str]:
    """Why the first entry may not be the lowest minimum."""
    entries, best = ranking.entries, ranking.best
    if pending := sum(entry.fate == "pending" for entry in entries):
        return [f"provisional, with {pending} of its placements still being computed"]
    if is_due:
        return ["provisional, until `catflow advance` has submitted the DFT that is due"]
    if not best:
        causes = sorted({entry.note or "" for entry in entries if entry.fate != "candidate"})
        return [f"no sound minimum was found ({'; '.join(causes[:3])}): see --per-structure"]
    tried = [e.ml_rank for e in entries if e.ml_rank and e.fate != "candidate"]
    doubts = []
    if failed := sum(e.fate == "failed" for e in entries if e.ml_rank):
        doubts.append(f"DFT failed on {failed} of its best candidates, which may lie lower")
    dropped = [e for e in entries if e.fate == "anomalous" and "dissociated" not in (e.note or "")]
    if lower := [e for e in dropped if _above(e, best) < -SAME_ENERGY]:
        doubts.append(
            f"{lower[0].placement} lies lower but was dropped as {lower[0].note}; "
            "screen.allow would keep it"
        )
    found_by = [e.ml_rank for e in entries if e.ml_rank and _is_tied(e, best)]
    is_last = len(tried) > 1 and found_by == [max(tried)]
    if is_last and any(entry.fate == "candidate" for entry in entries):
        doubts.append("DFT preferred the last candidate that it was given: raise screen.top_k")
    return doubts


def _above(entry: Entry, best: Entry) -> float:
    """By DFT if both have had it, else by the potential."""
    if entry.dft_energy is None or best.dft_energy is None:
        return entry.ml_relative_energy or 0
    return entry.dft_energy - best.dft_energy


def _is_tied(entry: Entry, best: Entry) -> bool:
    if entry.dft_energy is None or best.dft_energy is None or entry.fate == "anomalous":
        return False
    return entry.dft_energy - best.dft_energy < SAME_ENERGY


def _order(entry: Entry) -> tuple[float, ...]:
    last = float("inf")
    relative = last if entry.ml_relative_energy is None else entry.ml_relative_energy
    return entry.rank or last, entry.ml_rank or last, relative


def _lowest(ranking: Ranking) -> float:
    energy = ranking.best.adsorption_energy if ranking.best else None
    return float("inf") if energy is None else energy
