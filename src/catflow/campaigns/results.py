"""Tables, reports and exports of any campaigns, each by its own study."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from catflow.analysis.formats import FOR_PROGRAMS
from catflow.campaigns.collect import collect
from catflow.campaigns.join import join
from catflow.campaigns.store import Store
from catflow.campaigns.studies.interface import Study, View, study_of
from catflow.core.errors import InputError
from catflow.core.paths import home_dir, replacing, safe_name

WHOLE = View()


def tables(store: Store, names: Sequence[str], style: str = "text", view: View = WHOLE) -> str:
    """The figures of the named campaigns, or of all."""
    studies = _current(store, names)
    if style in FOR_PROGRAMS:
        _require_one(studies, f"a {style} table")
    for study in studies:
        for option, is_set in view._asdict().items():
            if is_set and option not in study.views:
                raise InputError(f"{study.name} has no table --{option.replace('_', '-')}")
    return "\n\n".join(study.table(store, own, style, view) for study, own in studies.items())


def write_reports(
    store: Store,
    names: Sequence[str],
    path: Path | None = None,
    figures: Literal["pdf", "svg"] | None = None,
) -> list[Path]:
    """Write a page for each study among the named campaigns, or among all, and return the paths.

    With `figures`, each figure also goes to a file in the page's `figure_folder`.
    """
    from catflow.analysis.figures import style

    if path and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: the report must end in .html")
    studies, written = _current(store, names), []
    if path:
        _require_one(studies, "one report")
    for study, own in studies.items():
        written.append(path or home_dir() / "reports" / f"{safe_name('+'.join(own))}.html")
        with style(), replacing(written[-1]) as scratch:
            page = study.report(store, own)
            scratch.write_text(page.html, encoding="utf-8")
            for name, plot in page.plots.items() if figures else ():
                with replacing(figure_folder(written[-1]) / f"{name}.{figures}") as image:
                    plot.figure.savefig(image)
    return written


def figure_folder(page: Path) -> Path:
    """Where the figures of that page go."""
    return page.with_name(f"{page.stem}-figures")


def write_exports(store: Store, names: Sequence[str], folder: Path | None = None) -> list[Path]:
    """Write the files of the named campaigns, or of all, and return their paths."""
    folder = folder or home_dir() / "exports"
    studies = _current(store, names)
    return [path for study, own in studies.items() for path in study.export(store, own, folder)]


def _current(store: Store, names: Sequence[str]) -> dict[Study, list[str]]:
    """Collect, and bring the campaigns' outcomes up to date."""
    names = list(dict.fromkeys(store.campaign_names(names)))
    if not names:
        raise InputError("there are no campaigns yet; try `catflow demo`")
    collect(store)
    studies = defaultdict(list)
    for name in names:
        join(store, name)
        studies[study_of(store, name)].append(name)
    return studies


def _require_one(studies: dict[Study, list[str]], what: str) -> None:
    if len(studies) > 1:
        kinds = " and ".join(f"{own[0]!r} ({study.name})" for study, own in studies.items())
        raise InputError(f"{what} cannot hold {kinds}: name campaigns of one kind")
