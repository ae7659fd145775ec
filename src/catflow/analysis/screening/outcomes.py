"""What has become of each placement, clean slab and gas molecule."""

from typing import Any, Literal, Self

from pydantic import BaseModel

from catflow.structures.anomalies import find_anomalies
from catflow.structures.binding import UNBOUND, binding
from catflow.structures.system import ADSORBATE, System


class Minimum(BaseModel):
    """Where a relaxation has ended."""

    energy: float  # eV, total
    anomalies: list[str]
    site: str
    numbers: list[int]  # of the adsorbate
    positions: list[list[float]]  # likewise
    bound: list[int]  # those of its atoms that are bonded to the slab

    @classmethod
    def of(cls, initial: System, final: System, energy: float) -> Self:
        """That of a relaxation between these two geometries."""
        own, sites = final.tags == ADSORBATE, binding(final)
        return cls(
            energy=energy,
            anomalies=list(find_anomalies(initial, final)),
            site=", ".join(sites.values()) or UNBOUND,
            numbers=final.numbers[own].tolist(),
            positions=final.positions[own].tolist(),
            bound=list(sites),
        )


class Outcome(BaseModel):
    """`held` waits for DFT that it may never get, and `computed` has had it."""

    id: str
    kind: Literal["placement", "slab", "gas"]
    status: Literal["pending", "held", "computed", "failed"]
    reason: str | None = None  # why it failed
    slab: str | None = None
    adsorbate: str | None = None
    name: str  # of the placement, the slab or the molecule
    ml: Minimum | None = None
    dft: Minimum | None = None
    theory: dict[str, dict[str, Any]] = {}  # the settings of its DFT, by `dft.theory.theory_of`
    dft_fmax: float | None = None  # eV/Å, at the geometry that the energy belongs to
    dft_evaluations: int | None = None

    @property
    def is_chosen(self) -> bool:
        """Whether a placement has been given to DFT, whatever came of it."""
        return self.ml is not None and self.status != "held"
