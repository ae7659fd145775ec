"""One structure's verdict: its ML minimum against its reference, as judged by DFT."""

from typing import Literal

from pydantic import BaseModel, Field, TypeAdapter

from catflow.core.errors import CatflowError
from catflow.structures.system import Energy


class Comparison(BaseModel):
    """`compared` has `delta_e`, `no_reference` DFT at the ML minimum only, `not_validated` no DFT.

    The final geometry is the ML minimum, or the end of its DFT continuation if there is one.
    """

    id: str
    status: Literal["compared", "no_reference", "not_validated", "failed", "pending"]
    reason: str | None = None  # why it failed
    adsorbate: str | None = None  # its Hill formula
    elements: list[str] = Field(default_factory=list)  # of the slab
    delta_e: float | None = None  # eV: E(final geometry) − E(reference)
    ml_delta_e: float | None = None  # eV: the model's E(ML minimum) − E(reference)
    rmsd: float | None = None  # Å, over free atoms
    adsorbate_rmsd: float | None = None  # Å, with equivalent atoms matched
    mean_distance: float | None = None  # Å, over free atoms, for ADwT
    dft_energy: float | None = None  # eV, at the final geometry
    dft_fmax: float | None = None  # eV/Å, at the ML minimum
    dft_steps: int | None = None  # evaluations of the continuation
    energy_gained: float | None = None  # eV by which the continuation went down
    reference_dft_steps: int | None = None  # if the reference was relaxed by DFT
    dft_seconds: float | None = None  # of all its DFT calculations together
    relaxation_status: str | None = None
    steps: int | None = None
    ml_seconds: float | None = None  # its share of its batch's time
    device: str | None = None
    anomalies: list[str] = Field(default_factory=list)  # of the final geometry
    start_hash: str | None = None  # of the initial geometry
    hamiltonian: str | None = None  # a hash of the settings of `dft_energy`

    @property
    def outcome(self) -> str:
        """For a table: why it failed, or its anomalies, or else its status."""
        return self.reason or " ".join(self.anomalies) or self.status


COMPARISONS = TypeAdapter(list[Comparison])  # reads and writes very many at once


def energy_difference(first: Energy, second: Energy) -> float:
    """`first` minus `second`, provided that the two are alike."""
    if first.kind != second.kind:
        raise CatflowError(f"{second.kind} and {first.kind} energies cannot be subtracted")
    if first.settings != second.settings:
        raise CatflowError("the two energies come from different DFT settings")
    return first.value - second.value
