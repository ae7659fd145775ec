"""A way around a fault that models inherit from the Materials Project's and OMat24's labels.

Those have a Hubbard U on eight metals, but only in structures with oxygen. A model learns the step
between the two energy scales as a repulsion of several eV, and drives O off these metals. So O on
such a metal M is put together from three structures that never had a U:

    E(M, O) = E(M, N) + E(M′, O) − E(M′, N)

M′ is a metal of about M's size, on the same sites.
"""

from typing import Any

import numpy as np
from ase.data import atomic_numbers, chemical_symbols

STAND_INS = {"V": "Ti", "W": "Re"}
STAND_INS |= dict.fromkeys(["Cr", "Mn", "Mo"], "Tc") | dict.fromkeys(["Fe", "Co", "Ni"], "Cu")
REPLACED = np.array([atomic_numbers[STAND_INS.get(s, s)] for s in chemical_symbols], np.int32)
NITROGEN, OXYGEN = 7, 8
SIGNS = (1, 1, -1)


def is_affected(numbers: np.ndarray) -> bool:
    """Whether a structure has both oxygen and one of the metals."""
    return OXYGEN in numbers and bool((REPLACED[numbers] != numbers).any())


def variants(numbers: Any, is_oxygen: Any) -> Any:
    """The atomic numbers (3, n) of the terms, whose signs are `SIGNS`, in NumPy or in JAX."""
    xp = numbers.__array_namespace__()
    replaced = xp.asarray(REPLACED)[numbers]
    first, last = (xp.where(is_oxygen, NITROGEN, own) for own in (numbers, replaced))
    return xp.stack([first, replaced, last])
