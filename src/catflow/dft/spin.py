"""Which structures get spin, in either code."""

import numpy as np
from ase.data import chemical_symbols
from ase.symbols import Symbols

from catflow.structures.system import ADSORBATE, System

# μB, on the high side: an SCF loses a moment more readily than it finds one.
MOMENTS = {"V": 3.0, "Cr": 4.0, "Mn": 4.0, "Fe": 3.5, "Co": 2.5, "Ni": 1.5}
OPEN_SHELL_ADSORBATES = {"O2", "NO", "NO2", "HO2"}  # which can keep a moment on a surface


def has_spin(setting: bool | str, system: System, is_molecule: bool) -> bool:
    """What the `setting` true, false or auto means for a structure.

    With auto, a closed-shell molecule gets it too: that is cheap, and it ends without a moment.
    """
    if setting != "auto":
        return bool(setting)
    adsorbate = Symbols(system.numbers[system.tags == ADSORBATE]).get_chemical_formula()
    is_magnetic = any(chemical_symbols[number] in MOMENTS for number in np.unique(system.numbers))
    is_magnetic |= system.spins is not None
    return is_molecule or is_magnetic or adsorbate in OPEN_SHELL_ADSORBATES
