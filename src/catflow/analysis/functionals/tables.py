"""The tables of errors, of convergence, of species and of reactions."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from ase.data import atomic_numbers

from catflow.analysis.formats import FOR_PROGRAMS, Record, Table, number, render, render_records
from catflow.analysis.functionals.benchmark import Benchmark, Outcome
from catflow.analysis.intervals import ROUGH_BELOW

METALS = {*range(19, 31), *range(37, 49), *range(55, 81)}  # groups 1 to 12, from the fourth period
LIGAND_ORDER = ("H", "F", "Cl", "Br", "O", "S")  # the paper's


def table_text(benchmarks: Sequence[Benchmark], style: str, full: bool, each: bool) -> str:
    """The errors; with `full`, also convergence and species; with `each`, the reactions instead."""
    has_errors = any(r.reference is not None for b in benchmarks for r in b.reactions)
    has_reactions = any(b.reactions for b in benchmarks)
    if style in FOR_PROGRAMS:
        records = reaction_records if each or not has_errors else error_records
        records = species_records if full or not has_reactions else records
        return render_records((record for b in benchmarks for record in records(b)), style)
    tables = [error_table(benchmarks)] if has_errors and not each else []
    if each or not has_errors:
        tables += [table for b in benchmarks for table in reaction_tables(b)]
    if full or not has_reactions:
        tables += [*filter(None, map(convergence_table, benchmarks)), species_table(benchmarks)]
    return "\n\n".join(render(table, style) for table in tables)


def error_records(b: Benchmark) -> Iterator[Record]:
    """One for each method and subset."""
    about = {"campaign": b.name, "data": b.data, "basis": b.basis, "reactions": len(b.reactions)}
    return (about | errors.model_dump() for errors in b.statistics())


def species_records(b: Benchmark) -> Iterator[Record]:
    """One for each species, in eV."""
    return ({"campaign": b.name} | s.model_dump(exclude={"symbols"}) for s in b.species.values())


def reaction_records(b: Benchmark) -> Iterator[Record]:
    """One for each reaction and method, in kcal/mol."""
    for method in b.methods():
        for r, *figures in zip(b.reactions, b.energies(method), b.errors(method), strict=True):
            energy, error = (float(value) if np.isfinite(value) else None for value in figures)
            about = {"campaign": b.name, "name": r.name, "reaction": r.equation}
            about |= {"method": method.name}
            results = {"reference": r.reference, "energy": energy, "error": error}
            yield {**about, "dispersion": bool(method.dispersion), **results}


def error_table(benchmarks: Sequence[Benchmark]) -> Table:
    """Mean absolute errors with their intervals."""
    lines = []
    for b in benchmarks:
        for index, e in enumerate(b.statistics()):
            interval = "-" if e.ci_low is None else f"{e.ci_low:.2f} to {e.ci_high:.2f}"
            labels = [
                b.name * (not index),
                e.subset,
                e.method,
                "D3(BJ)" if e.dispersion else "none",
            ]
            figures = [f"{e.mae:.2f}", interval, f"{e.median:.2f}", f"{e.mean_signed:+.2f}"]
            lines.append([*labels, str(e.n), *figures, number(e.published_mae, ".2f")])
    headers = ["campaign", "reactions", "method", "dispersion", "n", "MAE", "95 % interval"]
    headers += ["median", "mean signed"] + ["published MAE"] * any(x[-1] != "-" for x in lines)
    notes = ["Errors are in kcal/mol. A@B is functional A on the density of B."]
    if any(int(line[4]) < ROUGH_BELOW for line in lines):
        notes.append(f"An interval from fewer than {ROUGH_BELOW} reactions is rough.")
    notes += [f"{b.name}: {note}" for b in benchmarks for note in _notes(b)]
    return Table(headers, [line[: len(headers)] for line in lines], 4, notes)


def reaction_tables(b: Benchmark) -> Iterator[Table]:
    """The errors of the reactions that have a reference, and the energies of the others."""
    every = list(b.methods())
    methods = [m for m in every if m.dispersion or [o.name for o in every].count(m.name) == 1]
    headers = ["name", "reaction", "reference", *(method.label for method in methods)]
    for title, figures in (("errors", b.errors), ("reaction energies", b.energies)):
        lines = [
            [r.name, r.equation, number(r.reference, ".2f")]
            + [f"{value:+.2f}" if np.isfinite(value) else "-" for value in own]
            for r, *own in zip(b.reactions, *map(figures, methods), strict=True)
            if (r.reference is not None) == (title == "errors")
        ]
        if lines:
            yield Table(headers, lines, 2, [f"{b.name}: {title} in kcal/mol."])


def convergence_table(b: Benchmark) -> Table | None:
    """The ladder's strategy for each metal atom and each of its diatomics."""
    cells: dict[tuple[str, str], str] = {}
    for outcome in b.species.values():
        metal, *others = sorted(outcome.symbols, key=lambda s: atomic_numbers[s] not in METALS)
        if b.self_consistent and atomic_numbers[metal] in METALS and len(others) < 2:
            place = metal, "".join(others) or "atom"
            cells[place] = f"{cells.get(place, '')} {_strategy(outcome)}".strip()
    if not cells:
        return None
    order = ["atom", *LIGAND_ORDER, *atomic_numbers]
    metals, ligands = zip(*cells, strict=True)
    columns = sorted(set(ligands), key=order.index)
    lines = [
        [metal, *(cells.get((metal, ligand), "") for ligand in columns)]
        for metal in sorted(set(metals), key=atomic_numbers.__getitem__)
    ]
    note = f"{b.name}: the strategy that converged {b.functional}; x if none did, - if not run."
    return Table(["element", *columns], lines, 1, [note])


def species_table(benchmarks: Sequence[Benchmark]) -> Table:
    """How each SCF went."""
    lines = [
        [
            *(b.name, s.id, s.reason or s.status, s.baseline_strategy or "-"),
            number(s.instabilities, "d") + " (still unstable)" * (s.stable is False),
            *(number(s.baseline_s2, ".3f"), _strategy(s), number(s.cycles, "d")),
            *(number(s.s2, ".3f"), number(s.seconds, ".0f")),
        ]
        for b in benchmarks
        for s in b.species.values()
    ]
    headers = ["campaign", "species", "outcome", "baseline", "instabilities", "baseline S^2"]
    return Table([*headers, "ladder", "cycles", "S^2", "time (s)"], lines, 3)


def _strategy(outcome: Outcome) -> str:
    return outcome.strategy or ("x" if outcome.converged is False else "-")


def _notes(b: Benchmark) -> Iterator[str]:
    yield f"{len(b.reactions)} reactions of {b.data}, at {b.basis}."
    counts = Counter(outcome.status for outcome in b.species.values())
    unstable = [outcome.id for outcome in b.species.values() if outcome.stable is False]
    if counts["pending"] or counts["failed"]:
        yield f"of its species, {counts['pending']} are not finished and {counts['failed']} failed."
    plain = {m.name for m in b.methods()} - {m.name for m in b.methods() if m.dispersion}
    if plain and counts["done"]:
        names = sorted({name.partition("@")[0] for name in plain})
        yield f"D3(BJ) has no parameters for {' or '.join(names)}."
    if unstable:
        yield f"{b.baseline} found no stable state of {', '.join(unstable)}."
    if missed := sum(outcome.converged is False for outcome in b.species.values()):
        reactions = b.where_ladder(converged=False).sum()
        yield f"{b.functional} did not converge for {missed} species, in {reactions} reactions."
