"""A screening's tables, for people and for programs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from catflow.analysis.formats import FOR_PROGRAMS, Record, Table, number, render, render_records
from catflow.analysis.screening.ranking import Entry, Ranking

Detail = Literal["best", "minima", "placements"]

# By a record's key: the header, and the format of a number.
COLUMNS = {
    "campaign": ("campaign", ""),
    "adsorbate": ("adsorbate", ""),
    "slab": ("slab", ""),
    "reaction": ("reaction", ""),
    "placement": ("placement", ""),
    "fate": ("fate", ""),
    "site": ("site", ""),
    "rank": ("rank", "d"),
    "adsorption_energy": ("E_ads (eV)", "+.3f"),
    "gap": ("next minimum (eV)", "+.3f"),
    "ml_rank": ("ML rank", "d"),
    "ml_relative_energy": ("ML ΔE (eV)", "+.3f"),
    "dft_fmax": ("DFT fmax (eV/Å)", ".3f"),
    "dft_evaluations": ("DFT steps", "d"),
    "placements": ("placements", "d"),
    "ml_minima": ("ML minima", "d"),
    "dft_runs": ("by DFT", "d"),
}
FIGURES = "rank adsorption_energy ml_rank ml_relative_energy dft_fmax dft_evaluations"
SHOWN = {
    "best": "reaction site adsorption_energy gap placements ml_minima dft_runs",
    "minima": f"placement site {FIGURES}",
    "placements": f"placement fate site {FIGURES}",
}
MAX_WARNINGS = 20


class Results(NamedTuple):
    """One campaign."""

    campaign: str
    dft: str  # a label of its settings
    method: str  # a sentence on what its energies are
    rankings: list[Ranking]


def table_text(campaigns: Sequence[Results], style: str, detail: Detail) -> str:
    """Each adsorbate's best site on each slab, all of its minima, or all of its placements."""
    if style in FOR_PROGRAMS:
        return render_records(records(campaigns, detail), style)
    return render(table(campaigns, detail), style)


def records(campaigns: Sequence[Results], detail: Detail) -> Iterator[Record]:
    """One flat record for each line of the table."""
    for results in campaigns:
        for ranking in results.rankings:
            head = {"campaign": results.campaign, "dft": results.dft}
            head |= ranking.model_dump(exclude={"entries", "warnings"})
            if detail == "best":
                yield head | _best(ranking)
            else:
                entries = minima(ranking) if detail == "minima" else ranking.entries
                yield from (head | entry.model_dump() for entry in entries)


def minima(ranking: Ranking) -> list[Entry]:
    """The sound and distinct ones: those that DFT has ranked, and then the potential's others."""
    return [entry for entry in ranking.entries if entry.fate in ("ranked", "candidate")]


def table(campaigns: Sequence[Results], detail: Detail) -> Table:
    """With notes on the method, and on whatever should make a reader careful."""
    keys = ["campaign"] * (len(campaigns) > 1) + ["adsorbate", "slab", *SHOWN[detail].split()]

    def cell(record: Record, key: str) -> str:
        if key == "fate" and record["note"]:
            return f"{record[key]}: {record['note']}"
        return number(record[key], COLUMNS[key][1])

    lines = [[cell(record, key) for key in keys] for record in records(campaigns, detail)]
    text_columns = sum(not COLUMNS[key][1] for key in keys)
    notes = [note for results in campaigns for note in _notes(results, detail, len(campaigns) > 1)]
    return Table([COLUMNS[key][0] for key in keys], lines, text_columns, notes)


def _best(ranking: Ranking) -> Record:
    best, entries = ranking.best, ranking.entries
    second = next((entry for entry in entries if entry.rank == 2), None)
    energies = [e.dft_energy for e in (second, best) if e and e.dft_energy is not None]
    fields = ("id", "placement", "site", "adsorption_energy", "dft_energy", "dft_fmax")
    fates = Counter(entry.fate for entry in entries)
    return {
        **{name: getattr(best, name, None) for name in fields},
        "gap": energies[0] - energies[1] if len(energies) == 2 else None,
        "placements": len(entries),
        "ml_minima": sum(entry.ml_rank is not None for entry in entries),
        "dft_runs": sum(entry.dft_energy is not None for entry in entries),
        "dft_evaluations": sum(entry.dft_evaluations or 0 for entry in entries),
        **{f"n_{fate}": fates[fate] for fate in ("duplicate", "anomalous", "failed", "pending")},
        "warnings": "; ".join(ranking.warnings) or None,
    }


def _notes(results: Results, detail: Detail, is_named: bool) -> list[str]:
    rankings = results.rankings
    warnings = [f"{r.adsorbate} on {r.slab}: {text}." for r in rankings for text in r.warnings]
    if len(warnings) > MAX_WARNINGS:
        warnings[MAX_WARNINGS:] = [f"{len(warnings) - MAX_WARNINGS} more are in --format csv."]
    notes = [results.method, *warnings]
    if detail != "best":
        notes.insert(1, f"Reactions: {'; '.join(dict.fromkeys(r.reaction for r in rankings))}.")
    return [f"{results.campaign}: {note}" for note in notes] if is_named else notes
