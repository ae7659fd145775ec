"""An adsorption energy. Only like is subtracted from like."""

from collections.abc import Sequence

from catflow.analysis.screening.outcomes import Outcome
from catflow.core.errors import CatflowError

Terms = Sequence[tuple[Outcome, float]]  # the clean slab and each gas molecule, with their amounts


def adsorption_energy(adslab: Outcome, references: Terms) -> float:
    """E(adslab) − Σ n E(reference), in eV."""
    assert adslab.dft
    energy = adslab.dft.energy
    for reference, amount in references:
        assert reference.dft
        if unlike := _difference(adslab, reference):
            raise CatflowError(f"its DFT settings are not those of {reference.name}: {unlike}")
        energy -= amount * reference.dft.energy
    return energy


def _difference(adslab: Outcome, reference: Outcome) -> str | None:
    """A molecule has its own mesh, smearing and spin, and nothing else of its own."""
    for part in ("shared", "periodic") if reference.kind == "slab" else ("shared",):
        own, other = adslab.theory[part], reference.theory[part]
        for name in own | other:
            if own.get(name) != other.get(name):
                return f"{name} is {own.get(name)} against {other.get(name)}"
    for element, own_file in adslab.theory["elements"].items():
        if reference.theory["elements"].get(element, own_file) != own_file:
            return f"the pseudopotentials of {element} differ"
    return None
