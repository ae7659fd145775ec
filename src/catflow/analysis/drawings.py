"""Adslabs drawn from above and from the side, alone or beside their references."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from ase.data import chemical_symbols, covalent_radii
from ase.data.colors import jmol_colors
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from catflow.analysis.comparison import Comparison
from catflow.analysis.figures import Plot, short
from catflow.structures.geometry import displacement, plane_spacings, reduced_cell
from catflow.structures.surface import standard_rotation
from catflow.structures.system import ADSORBATE, System

REACH = 4.5  # Å that are shown around the adsorbate
RIM = 1.5  # Å, about an atom's radius
VIEWS = {"above": [0, 1, 2], "the side": [0, 2, 1]}  # the axes to the right, upwards, and in depth
EDGE = "#333333"


class Window(NamedTuple):
    """The cube that is drawn."""

    middle: np.ndarray  # (3,)
    half: float  # of its edge
    rotation: np.ndarray  # (3, 3), which turns the surface upwards


class Case(NamedTuple):
    """A final geometry, and the positions (n, 3) to show beside it."""

    comparison: Comparison
    final: System
    other: np.ndarray


def drawing(cases: Sequence[Case]) -> Plot:
    """One line of four panels for each case."""
    figure = Figure(figsize=(9.4, 2.55 * len(cases)), layout="constrained")
    for part, case in zip(figure.subfigures(len(cases), squeeze=False)[:, 0], cases, strict=True):
        c = case.comparison
        other = "reference" if c.status == "compared" else "start"
        part.suptitle(f"{short(c.id, 40)}: {_headline(c)}", x=0.005, ha="left", weight="bold")
        panels = iter(part.subplots(1, 4))
        window = _window(case.final, case.other)
        for view, order in VIEWS.items():
            for title, system in (("predicted", case.final), (other, case.final.at(case.other))):
                _draw(axes := next(panels), system, window, order)
                axes.set_title(f"{title}, from {view}", fontsize=8)
        _name_the_elements(axes, case.final)
    return Plot("worst", "The surroundings of the adsorbate, periodic images included.", figure)


def portrait(system: System, name: str, caption: str) -> Plot:
    """One structure in two panels."""
    figure = Figure(figsize=(4.9, 2.2), layout="constrained")
    window = _window(system, system.positions)
    for axes, (view, order) in zip(figure.subplots(1, 2), VIEWS.items(), strict=True):
        _draw(axes, system, window, order)
        axes.set_title(f"from {view}", fontsize=8)
    _name_the_elements(axes, system)
    return Plot(name, caption, figure)


def _headline(c: Comparison) -> str:
    forces = f"DFT fmax {c.dft_fmax:.2f} eV/Å"
    figures = forces if c.delta_e is None else f"ΔE {c.delta_e:+.3f} eV, RMSD {c.rmsd:.2f} Å"
    return ", ".join([figures, *c.anomalies])


def _window(final: System, other: np.ndarray) -> Window:
    """It holds the adsorbate in both geometries."""
    own = final.tags == ADSORBATE if ADSORBATE in final.tags else ~final.fixed | final.fixed.all()
    anchor = final.at(np.tile(final.positions[own][0], (len(final), 1)))
    ends = [displacement(anchor, positions)[own] for positions in (final.positions, other)]
    low, high = np.min(ends, axis=(0, 1)), np.max(ends, axis=(0, 1))
    middle, half = anchor.positions[0] + (low + high) / 2, REACH + (high - low).max() / 2
    return Window(middle, half, standard_rotation(final))


def _draw(axes: Axes, system: System, window: Window, order: list[int]) -> None:
    middle, half, rotation = window
    cell = reduced_cell(system.cell, system.pbc)
    repeats = np.ceil(3 * half / plane_spacings(cell)).astype(int) * system.pbc
    shifts = np.array(list(product(*(range(-n, n + 1) for n in repeats)))) @ cell
    nearest = displacement(system.at(np.tile(middle, (len(system), 1))), system.positions)
    points = ((shifts[:, None] + nearest).reshape(-1, 3) @ rotation)[:, order]
    numbers = np.tile(system.numbers, len(shifts))
    depth = points[:, 2] * (-1 if order[2] == 2 else 1)  # both views are right-handed
    # What lies well in front of the adsorbate would hide it.
    is_seen = (abs(points[:, :2]) < half + RIM).all(axis=1) & (depth > REACH - half - RIM)
    shown = np.flatnonzero(is_seen & (depth < 2 * half))
    shown = shown[np.argsort(-depth[shown])]
    haze = np.clip((depth[shown, None] - (half - REACH) - RIM) / (1.5 * REACH), 0, 0.8)
    colours = jmol_colors[numbers[shown]] * (1 - haze) + haze
    edges = np.tile(0.2 + 0.8 * haze, 3)
    sizes = 2 * np.maximum(covalent_radii[numbers[shown]] * 0.9, 0.4)
    place = {"offsets": points[shown, :2], "offset_transform": axes.transData, "units": "xy"}
    axes.add_collection(EllipseCollection(sizes, sizes, 0, fc=colours, ec=edges, lw=0.4, **place))
    axes.set(xlim=(-half, half), ylim=(-half, half), aspect="equal")
    axes.set_axis_off()


def _name_the_elements(axes: Axes, system: System) -> None:
    numbers = np.unique(system.numbers)
    marks = [Line2D([], [], ls="", marker="o", mfc=jmol_colors[n], mec=EDGE) for n in numbers]
    symbols = [chemical_symbols[number] for number in numbers]
    axes.legend(marks, symbols, loc="center left", bbox_to_anchor=(1, 0.5), handletextpad=0)
