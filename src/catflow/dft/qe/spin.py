"""The magnetisation from which an SCF starts."""

from collections.abc import Mapping

from catflow.dft.qe.pseudopotentials import Pseudopotential
from catflow.dft.spin import MOMENTS

SEED = 0.1  # of the valence electrons of any other element, which is enough to break the symmetry


def starting_magnetisation(rows: Mapping[str, Pseudopotential], opposed: bool) -> dict[str, float]:
    """Its size for each element, as a share of the valence electrons.

    `opposed` moments get about 1 μB at least, since weaker ones collapse. pw.x takes a share of 1
    or more for a moment.
    """
    shares = {}
    for symbol, row in rows.items():
        seed = max(SEED, 0.9 / row.valence) if opposed else SEED
        shares[symbol] = round(MOMENTS[symbol] / row.valence if symbol in MOMENTS else seed, 3)
    return shares
