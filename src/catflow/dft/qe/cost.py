"""A rough cost of a pw.x single point, good for a warning and no more."""

import numpy as np
from ase.data import chemical_symbols

from catflow.dft.qe.calculation import Calculation
from catflow.structures.system import System

# Chosen to lie between the two runs in docs/measurements.md.
SECONDS_PER_UNIT = 1.5e-6
CUBIC_FROM = 400  # electrons at which linear algebra costs as much as the Fourier transforms


def core_hours(system: System, calculation: Calculation) -> float:
    """It goes with k-points × electrons × plane waves, and faster for many electrons."""
    rows = calculation.pseudopotentials
    electrons = sum(rows[chemical_symbols[number]].valence for number in system.numbers)
    plane_waves = abs(np.linalg.det(calculation.cell)) * calculation.ecutwfc**1.5
    work = calculation.kpoints * electrons * plane_waves * (1 + electrons / CUBIC_FROM)
    spins = 2 if calculation.magnetisation else 1
    return float(SECONDS_PER_UNIT * spins * work / 3600)
