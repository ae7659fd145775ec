"""The magnetisation from which an SCF starts."""

from collections.abc import Mapping

from catflow.dft.qe.pseudopotentials import Pseudopotential
from catflow.dft.spin import MOMENTS

SEED = 0.1  # of the valence electrons of any other element, which is enough to break the symmetry


def starting_magnetisation(rows: Mapping[str, Pseudopotential]) -> dict[str, float]:
    """For each element, as a share of its valence electrons. All moments are parallel."""
    return {
        symbol: round(MOMENTS[symbol] / row.valence, 3) if symbol in MOMENTS else SEED
        for symbol, row in rows.items()
    }
