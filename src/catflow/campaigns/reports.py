"""Gathering what the report shows, and writing it."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from catflow.analysis import report
from catflow.analysis.comparison import Comparison
from catflow.analysis.drawings import Case
from catflow.analysis.figures import style
from catflow.analysis.report import Chapter, Plots
from catflow.analysis.rows import Row
from catflow.analysis.statistics import BREAKDOWNS, FINISHED
from catflow.campaigns.geometries import final_system, members_results
from catflow.campaigns.store import Document, Store
from catflow.campaigns.summaries import current_comparisons, summary_rows
from catflow.core.errors import InputError
from catflow.core.paths import home_dir, replacing, safe_name
from catflow.flows.documents import DFTDoc

MAX_TRACES = 6
LIBRARIES = ("catflow", "ase", "matplotlib", "numpy", "scipy")


def write_report(
    store: Store,
    names: Sequence[str],
    path: Path | None = None,
    figures: Literal["pdf", "svg"] | None = None,
) -> Path:
    """Write the page of the named campaigns, or of all, and return its path.

    With `figures`, each figure also goes to a file in `figure_folder(path)`.
    """
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: the report must end in .html")
    if not (campaigns := current_comparisons(store, names)):
        raise InputError("there are no campaigns yet; try `catflow demo`")
    path = path or home_dir() / "reports" / f"{safe_name('+'.join(campaigns))}.html"
    rows = summary_rows(store, campaigns, BREAKDOWNS)
    chapters = [_chapter(store, row, campaigns[row.campaign]) for row in rows]
    with style(), replacing(path) as scratch:
        plots = report.draw(chapters)
        scratch.write_text(report.page(chapters, plots), encoding="utf-8")
        if figures:
            _save(plots, figure_folder(path), figures)
    return path


def figure_folder(page: Path) -> Path:
    """Where the figures of that page go."""
    return page.with_name(f"{page.stem}-figures")


def _save(plots: Plots, folder: Path, suffix: str) -> None:
    named = {plot.name: plot for plot in plots.overview}
    for campaign, own in [*plots.figures.items(), *plots.worst.items()]:
        named |= {f"{safe_name(campaign)}-{plot.name}": plot for plot in own}
    for name, plot in named.items():
        with replacing(folder / f"{name}.{suffix}") as scratch:
            plot.figure.savefig(scratch)


def _chapter(store: Store, row: Row, comparisons: list[Comparison]) -> Chapter:
    worst = []
    for c, initial, results in members_results(store, row.campaign, report.worst_of(comparisons)):
        final = final_system(c, initial, results)
        other = final.reference if c.status == "compared" else None
        worst.append(Case(c, final, initial.positions if other is None else other))
    finished = [c for c in comparisons if c.status in FINISHED]
    traced = [*(case.comparison for case in worst), *finished[:MAX_TRACES]]
    traces = {
        c.id: trace
        for c, _, results in members_results(store, row.campaign, traced)
        if (trace := results["relaxation"].trace)
    }
    examples = members_results(store, row.campaign, _one_for_each_element(finished))
    documents = [
        document for _, _, results in examples for document in results.values() if document
    ]
    provenance = _provenance(store.campaign(row.campaign), documents)
    return Chapter(row, comparisons, worst, dict(list(traces.items())[:MAX_TRACES]), provenance)


def _one_for_each_element(finished: list[Comparison]) -> list[Comparison]:
    """A few structures whose results, between them, name every pseudopotential."""
    validated = [c for c in finished if c.dft_energy is not None]
    chosen = {part: c for c in validated for part in (c.adsorbate, *c.elements)}
    return list({c.id: c for c in chosen.values()}.values()) or finished[:1]


def _provenance(campaign: Document, documents: list[Any]) -> dict[str, dict[str, str]]:
    recipe = dict(campaign["recipe"])
    code = recipe["validate"]["code"]
    codes = {name: recipe.pop(name) for name in ("qe", "vasp")}
    del recipe["cluster"]  # a site's accounts and paths are nothing to pass on
    calculations = [document for document in documents if isinstance(document, DFTDoc)]
    programs = {document.run.get("version", "unknown") for document in calculations}
    versions = {
        "begun": f"{campaign['created']:%Y-%m-%d}, by catflow {campaign['catflow_version']}",
        "engine": campaign["engine"]["name"],
        "pw.x" if code == "qe" else "VASP": ", ".join(sorted(programs)),
        **{f"{library}, for this page": version(library) for library in LIBRARIES},
    }
    checksums = {"settings and data set": campaign["identity"]}
    for document in documents:
        networks = getattr(document, "potential", {})
        checksums |= {f"network {name}": checksum for name, checksum in networks.items()}
    files = {
        e: c for d in calculations for e, c in d.parameters.get("pseudopotentials", {}).items()
    }
    checksums |= {f"pseudopotential {element}": files[element] for element in sorted(files)}
    return {
        "Settings": dict(_dotted(recipe | {code: codes.get(code)})),
        "Versions": {name: text for name, text in versions.items() if text},
        "Checksums": checksums,
    }


def _dotted(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each setting that has a value, under the key that `--set` knows it by."""
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _dotted(value, f"{prefix}{key}.")
        elif value is not None and value != []:
            yield prefix + key, str(value)
