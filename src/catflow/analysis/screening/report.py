"""A screening's page: the ranking, the energy of each site, and the winning geometries."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from matplotlib.figure import Figure

from catflow.analysis.drawings import portrait
from catflow.analysis.figures import BLUE, GREY, MAX_GROUPS, WIDTH, Plot, short
from catflow.analysis.formats import Table
from catflow.analysis.pages import Page, render_page
from catflow.analysis.screening.ranking import Ranking
from catflow.analysis.screening.tables import Results, table
from catflow.core.paths import safe_name
from catflow.structures.system import System

MAX_DRAWINGS = 24
MIN_SPAN = 0.3  # eV, so that a few meV do not look like a difference
MAX_LINES = 3000  # of the longer tables, which the export has whole


class Chapter(NamedTuple):
    """All that the page shows of one campaign."""

    results: Results
    geometries: Mapping[str, System]  # of the `winners`, by their entries' ids
    provenance: Mapping[str, Mapping[str, str]]


def winners(rankings: Sequence[Ranking]) -> list[Ranking]:
    """Those whose best geometry is drawn: of very many, each adsorbate's best slabs."""
    found = [ranking for ranking in rankings if ranking.best]
    share = max(1, MAX_DRAWINGS // len({ranking.adsorbate for ranking in rankings}))
    return [ranking for own in _by_adsorbate(found).values() for ranking in own[:share]]


def page(chapters: Sequence[Chapter]) -> Page:
    """The page of these campaigns."""
    sections = []
    plots: dict[str, Plot] = {}
    for results, geometries, _ in chapters:
        levels = [_levels(own) for own in _by_adsorbate(results.rankings).values() if _points(own)]
        drawings = [_drawing(ranking, geometries) for ranking in winners(results.rankings)]
        plots |= {safe_name(f"{results.campaign}-{p.name}"): p for p in (*levels, *drawings)}
        sections.append(
            {
                "name": results.campaign,
                "best": table([results], "best"),
                "minima": _clipped(table([results], "minima")),
                "placements": _clipped(table([results], "placements")),
                "levels": levels,
                "drawings": drawings,
            }
        )
    provenance = {chapter.results.campaign: chapter.provenance for chapter in chapters}
    return Page(render_page("screening.html", provenance, campaigns=sections), plots)


def _by_adsorbate(rankings: Sequence[Ranking]) -> dict[str, list[Ranking]]:
    found: dict[str, list[Ranking]] = {}
    for ranking in rankings:
        found.setdefault(ranking.adsorbate, []).append(ranking)
    return found


def _points(rankings: Sequence[Ranking]) -> dict[str, list[float]]:
    """The adsorption energies on each slab that has any, lowest first."""
    energies = {
        r.slab: [
            e.adsorption_energy for e in r.entries if e.rank and e.adsorption_energy is not None
        ]
        for r in rankings[:MAX_GROUPS]
    }
    return {slab: own for slab, own in energies.items() if own}


def _levels(rankings: Sequence[Ranking]) -> Plot:
    points, first = _points(rankings), rankings[0]
    figure = Figure(figsize=(WIDTH, 1.0 + 0.25 * len(points)), layout="constrained")
    axes = figure.subplots()
    for line, (lowest, *others) in enumerate(points.values()):
        axes.plot(others, [line] * len(others), "o", mfc="none", mec=GREY)
        axes.plot(lowest, line, "o", color=BLUE)
    low, high = axes.get_xlim()
    margin = max(0, MIN_SPAN - (high - low)) / 2
    axes.set_xlim(low - margin, high + margin)
    axes.locator_params("x", nbins=6)
    axes.set_yticks(range(len(points)), [short(slab) for slab in points])
    axes.set(ylim=(len(points) - 0.5, -0.5), xlabel="Adsorption energy (eV)", title=first.reaction)
    caption = f"{first.adsorbate}: the lowest DFT minimum on each slab (filled), and the others."
    return Plot(f"energies-{first.adsorbate[1:]}", caption, figure)


def _drawing(ranking: Ranking, geometries: Mapping[str, System]) -> Plot:
    best = ranking.best
    assert best
    caption = f"{ranking.adsorbate} on {ranking.slab} ({best.site})"
    if best.adsorption_energy is not None:
        caption += f": {best.adsorption_energy:+.3f}\N{NO-BREAK SPACE}eV"
    elif not best.rank:
        caption += ", by the potential alone"
    return portrait(geometries[best.id], f"{ranking.slab}+{ranking.adsorbate[1:]}", caption)


def _clipped(whole: Table) -> Table:
    """Without the notes, which the first table has."""
    more = len(whole.lines) - MAX_LINES
    notes = [f"`catflow export` has {more:,} more lines."] if more > 0 else []
    return whole._replace(lines=whole.lines[:MAX_LINES], notes=notes)
