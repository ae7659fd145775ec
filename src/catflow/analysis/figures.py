"""The plots of the report."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from catflow.analysis.columns import Columns
from catflow.analysis.intervals import ROUGH_BELOW
from catflow.analysis.rows import Row
from catflow.analysis.statistics import MARGIN, By, Distribution, Summary

BLUE, GREEN, ORANGE, GREY = "#0072b2", "#009e73", "#d55e00", "#666666"
STYLE = {
    "text.parse_math": False,  # a name may hold dollar signs
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "legend.frameon": False,
    "savefig.dpi": 150,
    "svg.hashsalt": "catflow",
    "pdf.fonttype": 42,
}
WIDTH, HEIGHT, LINE = 4.6, 3.2, 0.19  # inches; the last is for one labelled interval
MANY = 1500  # points; more than that are drawn small, and as pixels
MAX_GROUPS = 30
DELTA_E = "ΔE (eV)"

Entry = tuple[str, Distribution, str]  # a label, its figures and a colour
Trace = Sequence[tuple[int, float]]


class Plot(NamedTuple):
    """A figure, the stem of its file, and what it shows."""

    name: str
    caption: str
    figure: Figure


@contextmanager
def style() -> Iterator[None]:
    """Figures must be both drawn and saved within this."""
    with rc_context(STYLE):  # type: ignore[arg-type]
        yield


def short(name: str, length: int = 28) -> str:
    """A user's name as a label, which must leave room for the plot."""
    name = " ".join(name.split())
    return name if len(name) <= length else f"{name[: length // 2]}…{name[-length // 2 + 1 :]}"


def campaign_plots(every: Columns, summary: Summary, traces: Mapping[str, Trace]) -> Iterator[Plot]:
    """The plots that this campaign has the data for."""
    pairs = every.with_status("compared")
    if len(pairs):
        caption = f"ΔE of all pairs. Green is within {MARGIN} eV of the reference."
        yield _plot("delta_e", caption, lambda axes: _histogram(axes, pairs.known("delta_e")))
        caption = f"ΔE against the RMSD of the free atoms. The band is ±{MARGIN} eV."
        yield _plot("delta_e_rmsd", caption, lambda a: _scatter(a, pairs, "rmsd", "RMSD (Å)"))
    if pairs.known("ml_delta_e").size:
        caption = "DFT's ΔE against the model's. The closer they agree, the less DFT is needed."
        yield _plot("ml_delta_e", caption, lambda a: _scatter(a, pairs, "ml_delta_e", "ML ΔE (eV)"))
    if (forces := every.with_status("compared", "no_reference").known("dft_fmax")).size:
        caption = "The largest DFT force on a free atom at the ML minimum."
        yield _plot("dft_fmax", caption, lambda a: _cumulative(a, forces, "DFT fmax (eV/Å)"))
    if (gains := every.with_status("compared", "no_reference").known("energy_gained")).size:
        caption = "How much further DFT went down from the ML minimum."
        yield _plot("energy_gained", caption, lambda a: _cumulative(a, gains, "gained (eV)"))
    if traces:
        caption = "The model's energy along some relaxations. Easy Potential steps have none."
        yield _plot("traces", caption, lambda axes: _traces(axes, traces))
    for by in summary.breakdowns:
        yield from _breakdown(summary, by)


def overview(rows: Sequence[Row]) -> Iterator[Plot]:
    """The campaigns' means side by side, if there is anything to compare."""
    entries: list[Entry] = []
    for row in rows:
        if row.summary.n:
            entries.append((short(row.campaign), row.summary, BLUE))
            if row.published and row.published.mean_delta_e is not None:
                entries.append(("published", row.published, GREY))
    if len(entries) > 1:
        yield _forest("campaigns", "Each campaign's mean ΔE, with its 95 % interval.", entries, 1.8)


def _plot(name: str, caption: str, draw: Callable[[Axes], None], height: float = HEIGHT) -> Plot:
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    draw(figure.subplots())
    return Plot(name, caption, figure)


def _bulk(values: np.ndarray) -> tuple[float, float]:
    """Limits that hold the margin and all but the farthest values, which would squash the rest."""
    low, high = (
        np.quantile(values, [0.005, 0.995]) if len(values) > 200 else (values[0], values[-1])
    )
    return min(float(low), -2 * MARGIN), max(float(high), 2 * MARGIN)


def _say_beyond(axes: Axes, count: int) -> None:
    if count:
        axes.set_title(f"{count:,} beyond the axes", loc="right", fontsize=8, color=GREY)


def _histogram(axes: Axes, delta_e: np.ndarray) -> None:
    low, high = _bulk(delta_e)
    # No bin straddles the margin.
    width = next((w for w in MARGIN / np.array([5, 2, 1]) if (high - low) / w <= 60), 2 * MARGIN)
    edges = MARGIN + width * np.arange((low - MARGIN) // width, (high - MARGIN) // width + 2)
    if len(edges) > 200:
        edges = np.linspace(low, high, 101)
    counts, middles = np.histogram(delta_e, edges)[0], (edges[1:] + edges[:-1]) / 2
    colours = np.select([middles < -MARGIN, middles > MARGIN], [BLUE, ORANGE], GREEN)
    axes.bar(middles, counts, 0.92 * np.diff(edges), color=colours)
    axes.set(xlabel=DELTA_E, ylabel="pairs")
    axes.locator_params("y", integer=True)
    _say_beyond(axes, len(delta_e) - counts.sum())


def _scatter(axes: Axes, pairs: Columns, field: str, label: str) -> None:
    x, y, flagged = pairs[field], pairs["delta_e"], pairs.is_anomalous
    dense = len(pairs) > MANY
    look: dict[str, Any] = {"s": 2, "alpha": 0.3, "rasterized": True} if dense else {"s": 20}
    axes.axhspan(-MARGIN, MARGIN, color=GREEN, alpha=0.15, lw=0)
    # In one go, since the kind that was drawn last would seem to be the commoner.
    axes.scatter(x, y, c=to_rgba_array([BLUE, ORANGE])[flagged.astype(int)], lw=0, **look)
    if dense:
        axes.set(xlim=_bulk(pairs.known(field)), ylim=_bulk(pairs.known("delta_e")))
    if field == "rmsd":
        axes.set_xlim(left=0)
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    _say_beyond(axes, ((x < left) | (x > right) | (y < bottom) | (y > top)).sum())
    axes.set(xlabel=label, ylabel=DELTA_E)
    if flagged.any():
        place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}
        marks = [Line2D([], [], ls="", marker="o", ms=4, color=c) for c in (BLUE, ORANGE)]
        axes.legend(marks, ["anomaly-free", "anomalous"], ncols=2, handletextpad=0, **place)


def _cumulative(axes: Axes, values: np.ndarray, label: str) -> None:
    shown = np.unique(np.linspace(0, len(values) - 1, 400).astype(int))
    x, y = np.append(min(0, values[0]), values[shown]), np.append(0, (shown + 1) / len(values))
    axes.step(x, 100 * y, where="post", color=BLUE)
    axes.set(xlabel=label, ylabel="structures at or below (%)", ylim=(0, 102))
    axes.set_xlim(x[0], 1.05 * _bulk(values)[1])


def _traces(axes: Axes, traces: Mapping[str, Trace]) -> None:
    lines = []
    for trace in traces.values():
        steps, energies = np.transpose(trace)
        lines += axes.plot(steps, energies - energies[-1], marker=".", ms=4)
    # A legend would skip a name that starts with an underscore.
    axes.legend(lines, [f" {short(name)}" for name in traces], loc="upper right")
    axes.set(xlabel="step", ylabel="ML energy above the last (eV)")
    axes.locator_params("x", integer=True)


def _breakdown(summary: Summary, by: By) -> Iterator[Plot]:
    groups = sorted((g for g in summary.breakdowns[by] if g.n), key=lambda g: -g.n)
    shown = sorted(groups[:MAX_GROUPS], key=lambda g: g.mean_delta_e or 0)
    if len(groups) > 1:
        which = f", for the {MAX_GROUPS} commonest" if len(groups) > MAX_GROUPS else ""
        entries = [(f"{g.name} ({g.n:,})", g, GREY if g.n < ROUGH_BELOW else BLUE) for g in shown]
        rough = " Grey ones are rough." if any(g.n < ROUGH_BELOW for g in shown) else ""
        caption = f"Mean ΔE by {by}{which}, with the number of pairs.{rough}"
        yield _forest(f"by_{by}", caption, entries, HEIGHT)


def _forest(name: str, caption: str, entries: Sequence[Entry], height: float) -> Plot:
    def draw(axes: Axes) -> None:
        axes.axvline(0, color="#bbbbbb", lw=1)
        for line, (_, figures, colour) in enumerate(entries):
            if figures.estimate:
                axes.plot(figures.estimate[1:], [line, line], color=colour)
            axes.plot([figures.mean_delta_e or 0], [line], "o", color=colour, ms=4)
        axes.set_yticks(range(len(entries)), [label for label, _, _ in entries])
        axes.set(xlabel=f"mean {DELTA_E}", ylim=(len(entries) - 0.4, -0.6))
        axes.locator_params("x", nbins=6)

    return _plot(name, caption, draw, max(height, 0.8 + LINE * len(entries)))
