"""The paper's figures: beeswarms, errors by reaction, SCF traces and heat maps."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from catflow.analysis.figures import BLUE, GREEN, GREY, HEIGHT, ORANGE, WIDTH, Plot, short
from catflow.analysis.functionals.benchmark import Benchmark, Method

FAILED_AT = 50.0  # kcal/mol, where the paper draws a reaction that did not converge
COLOURS = (GREY, BLUE, ORANGE, GREEN)
MAX_LABELS = 70

Traces = Sequence[tuple[str, Sequence[float]]]  # each strategy's name, and its energies in eV
Axis = tuple[str, tuple[float, float]]  # a feature, and the range of its log10


def error_plots(b: Benchmark) -> Iterator[Plot]:
    """Those that the campaign has the errors for. They have D3(BJ) where there is any."""
    first: dict[str, Method] = {}
    for method in b.methods():
        first.setdefault(method.energy, method)
    errors = {m: b.errors(m) for m in sorted(first.values(), key=lambda m: m.needs_ladder)}
    if any(np.isfinite(own).any() for own in errors.values()):
        yield _beeswarms(b, errors)
        yield _by_reaction(b, errors)


def trace_plot(name: str, by_functional: Mapping[str, Traces]) -> Plot:
    """A panel for each functional."""
    figure = Figure(figsize=(WIDTH * len(by_functional), HEIGHT), layout="constrained")
    panels = figure.subplots(1, len(by_functional), squeeze=False)[0]
    for axes, (functional, traces) in zip(panels, by_functional.items(), strict=True):
        lowest = min(min(energies) for _, energies in traces)
        for strategy, energies in traces:
            axes.plot(np.subtract(energies, lowest), label=strategy, lw=1)
        axes.set_yscale("symlog", linthresh=1e-3)
        axes.yaxis.set_major_formatter("{x:g}")
        axes.set(xlabel="cycle", ylabel="E − lowest (eV)", title=f"{short(name)}, {functional}")
        axes.legend(title="strategy")
    return Plot(f"scf-{name}", f"The SCF of {name}, cycle by cycle.", figure)


def heat_map_plot(maps: Mapping[str, np.ndarray], pairs: Sequence[tuple[Axis, Axis]]) -> Plot:
    """A row for each species, and a column for each pair of features."""
    figure = Figure(figsize=(2 * WIDTH + 1, 0.4 + 1.6 * len(maps)), layout="constrained")
    rows = figure.subplots(len(maps), len(pairs), squeeze=False)
    for row, (name, own) in zip(rows, maps.items(), strict=True):
        row[0].set_title(short(name), loc="left", fontweight="bold")
        for axes, shares, ((x, xs), (y, ys)) in zip(row, own, pairs, strict=True):
            look = {"cmap": "Reds", "norm": LogNorm(1e-5, 0.1), "aspect": "auto"}
            axes.imshow(shares.T.astype(float), origin="lower", extent=(*xs, *ys), **look)
            axes.set(xlabel=f"log {x}", ylabel=f"log {y}")
    caption = "The features on the baseline's density, weighted by ρ^(4/3), for rs > 1 Bohr."
    return Plot("heat_maps", f"{caption} Darker is more, from 1e-5 to 0.1 of the whole.", figure)


def swarm(values: np.ndarray, step: float, width: float = 0.42) -> np.ndarray:
    """Sideways offsets, at most `width`, that set values within a `step` of each other apart."""
    rows, offsets = np.floor(values / step), np.zeros(len(values))
    for row in np.unique(rows):
        members = np.flatnonzero(rows == row)
        spacing = min(0.09, 2 * width / len(members))
        offsets[members] = (np.arange(len(members)) - (len(members) - 1) / 2) * spacing
    return offsets


def _beeswarms(b: Benchmark, errors: Mapping[Method, np.ndarray]) -> Plot:
    has_reference = np.array([reaction.reference is not None for reaction in b.reactions])
    failed, converged = b.where_ladder(False) & has_reference, b.where_ladder(True)
    panels = {
        "all reactions": {
            m: np.where(failed & m.needs_ladder, FAILED_AT, np.abs(own))
            for m, own in errors.items()
        }
    }
    if failed.any() and converged.any():
        panels = {"converged": {m: np.abs(own[converged]) for m, own in errors.items()}} | panels
    figure = Figure(figsize=(WIDTH * len(panels), HEIGHT + 0.6), layout="constrained")
    for axes, title in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        _beeswarm(axes, {m: own[np.isfinite(own)] for m, own in panels[title].items()}, title)
    caption = "Absolute errors, and their medians."
    if failed.any():
        caption += f" A reaction that did not converge is drawn at {FAILED_AT:g} kcal/mol."
    return Plot("beeswarm", caption, figure)


def _beeswarm(axes: Axes, errors: Mapping[Method, np.ndarray], title: str) -> None:
    top = max(1.0, *(own.max(initial=0) for own in errors.values()))
    for place, (own, colour) in enumerate(zip(errors.values(), COLOURS, strict=False)):
        if own.size:
            axes.scatter(place + swarm(own, top / 45), own, s=10, color=colour, lw=0)
            axes.hlines(median := float(np.median(own)), place - 0.4, place + 0.4, "black", lw=1)
            axes.annotate(f"{median:.1f}", (place + 0.4, median), va="bottom", ha="right")
    labels = [method.label.replace(" + ", "\n+ ") for method in errors]
    axes.set_xticks(range(len(errors)), labels, fontsize=7)
    axes.set(title=title, ylabel="absolute error (kcal/mol)", xlim=(-0.6, len(errors) - 0.4))


def _by_reaction(b: Benchmark, errors: Mapping[Method, np.ndarray]) -> Plot:
    figure = Figure(figsize=(2 * WIDTH, HEIGHT + 0.6), layout="constrained")
    axes, places = figure.subplots(), np.arange(1, len(b.reactions) + 1)
    axes.axhline(0, color="#bbbbbb", lw=1)
    for (method, own), colour, marker in zip(errors.items(), COLOURS, "os^v", strict=False):
        axes.plot(places, own, marker=marker, ms=3, lw=0.6, color=colour, label=method.label)
    if len(places) <= MAX_LABELS:
        axes.set_xticks(places, [short(r.name, 14) for r in b.reactions], rotation=90, fontsize=7)
    axes.set(xlabel="reaction", ylabel="error (kcal/mol)")
    figure.legend(loc="outside upper center", ncols=4)
    return Plot("reactions", "Each reaction's energy less its reference.", figure)
