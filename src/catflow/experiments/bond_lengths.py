"""The energy of two atoms against their distance, by a potential and by pw.x."""

import json
import logging
from dataclasses import dataclass
from functools import cached_property
from math import ceil, nan
from pathlib import Path

import numpy as np
from ase import Atoms
from ase.data import atomic_numbers, covalent_radii
from matplotlib.figure import Figure

from catflow.analysis.figures import BLUE, GREY
from catflow.core.errors import InputError, require_positive, unknown
from catflow.core.hashing import digest
from catflow.core.paths import replacing
from catflow.dft.interface import DFTError
from catflow.dft.qe.settings import QESettings
from catflow.experiments.interface import Outcome
from catflow.potentials.calculator import backend_of
from catflow.potentials.checkpoint import STARTER
from catflow.potentials.loading import get_potential
from catflow.structures.convert import as_given
from catflow.structures.system import ADSORBATE, System

log = logging.getLogger(__name__)

SCAN = (0.7, 1.3)  # times the sum of the covalent radii
LEAST_RADIUS = 0.4  # Å: H2 is far longer than hydrogen's radius suggests
PAPER_TOLERANCE = 0.1
COLUMNS = 4  # of plots


@dataclass(frozen=True)
class BondLengths:
    """docs/paper.md explains each key."""

    qe: QESettings
    pairs: list[str]
    potential: str = STARTER
    points: int = 13
    box: float = 10.0

    def __post_init__(self) -> None:
        require_positive(self, "box")
        if self.points < 3 or not self.pairs:
            raise InputError("a scan needs at least one pair and three points")

    def plan(self) -> str:
        """The number of single points, and their cost."""
        systems = [system for scan in self._scans.values() for system in scan]
        get_potential(self.potential).require_elements(systems)
        cost = sum(self.qe.plan(system).core_hours(system) for system in systems)
        return f"{len(systems)} single points, roughly {cost:.2g} core-hours"

    def run(self, folder: Path) -> Outcome:
        """Scan each pair with both."""
        self.qe.check([symbol for pair in self.pairs for symbol in pair.split("-")])
        backend, curves = backend_of(get_potential(self.potential)), {}
        for pair, scan in self._scans.items():
            ml = [nan if isinstance(a, str) else a.energy for a in backend.predict(scan)]
            dft = [self._dft_energy(system, folder) for system in scan]
            lengths = [np.linalg.norm(s.positions[1] - s.positions[0]) for s in scan]
            curves[pair] = np.array([lengths, ml, dft])
        return _outcome(curves)

    @cached_property
    def _scans(self) -> dict[str, list[System]]:
        return {pair: self._scan(pair) for pair in self.pairs}

    def _scan(self, pair: str) -> list[System]:
        if len(symbols := pair.split("-")) != 2:
            raise InputError(f"pairs: expected two elements, as in C-O, not {pair!r}")
        if strays := [symbol for symbol in symbols if symbol not in atomic_numbers]:
            raise InputError(f"pairs: {unknown('element', strays[0], atomic_numbers)}")
        contact = sum(max(covalent_radii[atomic_numbers[s]], LEAST_RADIUS) for s in symbols)
        if self.box <= 2 * SCAN[1] * contact:
            raise InputError(f"box: {self.box:g} Å is too small for {pair}")
        systems = []
        for length in (contact * np.linspace(*SCAN, self.points)).round(4):
            atoms = Atoms(symbols, [(0, 0, 0), (0, 0, length)], cell=[self.box] * 3, pbc=True)
            atoms.set_tags(ADSORBATE)
            atoms.center()
            systems.append(as_given(atoms, f"{pair} at {length:.3f} Å", ""))
        return systems

    def _dft_energy(self, system: System, folder: Path) -> float:
        calculation = self.qe.plan(system)
        own = folder / digest(calculation.hamiltonian, self.qe.convergence, system.geometry_hash)
        if not (kept := own / "energy.json").exists():
            try:
                energy = calculation.single_point(system, own).energy
            except DFTError as error:
                log.warning("%s: %s (see %s)", system.id, error, own)
                return nan
            with replacing(kept) as scratch:
                scratch.write_text(json.dumps(energy))
        return json.loads(kept.read_text())


def bond_length(lengths: np.ndarray, energies: np.ndarray) -> float:
    """From a parabola through the lowest point and its neighbours; NaN if it lacks one."""
    lowest = int(np.nan_to_num(energies, nan=np.inf).argmin())
    near = slice(lowest - 1, lowest + 2)
    if lowest in (0, len(lengths) - 1) or np.isnan(energies[near]).any():
        return nan
    a, b, _ = np.polyfit(lengths[near], energies[near] - energies[lowest], 2)
    return float(-b / (2 * a))


def _outcome(curves: dict[str, np.ndarray]) -> Outcome:
    lines, within = [], 0
    for pair, (lengths, *energies) in curves.items():
        ml, dft = (bond_length(lengths, curve) for curve in energies)
        cells = f"{ml:.3f}", f"{dft:.3f}", f"{ml / dft - 1:+.1%}"
        lines.append([pair, *("-" if "nan" in cell else cell for cell in cells)])
        within += abs(ml / dft - 1) <= PAPER_TOLERANCE
    remark = (
        f"{within} of {len(curves)} are within {PAPER_TOLERANCE:.0%}; in the paper, all were. "
        "A dash means that the scan holds no minimum."
    )
    records = [
        {"pair": pair, **dict(zip(("length", "ml_energy", "dft_energy"), point, strict=True))}
        for pair, curve in curves.items()
        for point in curve.T.tolist()
    ]
    is_whole = not any(np.isnan(curve).any() for curve in curves.values())
    return Outcome(
        ("pair", "ML (Å)", "DFT (Å)", "error"), lines, remark, records, _figure(curves), is_whole
    )


def _figure(curves: dict[str, np.ndarray]) -> Figure:
    columns, rows = min(COLUMNS, len(curves)), ceil(len(curves) / COLUMNS)
    figure = Figure((2.4 * columns + 0.4, 2.1 * rows + 0.3), layout="constrained")
    for place, (pair, (lengths, ml, dft)) in enumerate(curves.items(), 1):
        axes = figure.add_subplot(rows, columns, place, title=pair)
        for label, energies, colour in (("pw.x", dft, GREY), ("ML", ml, BLUE)):
            axes.plot(lengths, energies - np.fmin.reduce(energies), ".-", color=colour, label=label)
    figure.axes[0].legend()
    figure.supxlabel("distance (Å)", fontsize="medium")
    figure.supylabel("energy above the lowest (eV)", fontsize="medium")
    return figure
