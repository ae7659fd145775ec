"""Which structures get spin, and the magnetisation from which their SCF starts."""

from collections.abc import Mapping

import numpy as np
from ase.data import chemical_symbols
from ase.symbols import Symbols

from catflow.dft.qe.pseudopotentials import Pseudopotential
from catflow.structures.system import ADSORBATE, System

# μB, on the high side: an SCF loses a moment more readily than it finds one.
MOMENTS = {"V": 3.0, "Cr": 4.0, "Mn": 4.0, "Fe": 3.5, "Co": 2.5, "Ni": 1.5}
OPEN_SHELL_ADSORBATES = {"O2", "NO", "NO2", "HO2"}  # which can keep a moment on a surface
SEED = 0.1  # of the valence electrons of any other element, which is enough to break the symmetry


def needs_spin(system: System, is_molecule: bool) -> bool:
    """A closed-shell molecule gets it too: that is cheap, and it ends without a moment."""
    adsorbate = Symbols(system.numbers[system.tags == ADSORBATE]).get_chemical_formula()
    is_magnetic = any(chemical_symbols[number] in MOMENTS for number in np.unique(system.numbers))
    return is_molecule or is_magnetic or adsorbate in OPEN_SHELL_ADSORBATES


def starting_magnetisation(rows: Mapping[str, Pseudopotential]) -> dict[str, float]:
    """For each element, as a share of its valence electrons. All moments are parallel."""
    return {
        symbol: round(MOMENTS[symbol] / row.valence, 3) if symbol in MOMENTS else SEED
        for symbol, row in rows.items()
    }
