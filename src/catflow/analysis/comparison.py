"""One structure's verdict: its ML minimum against its reference, as judged by DFT."""

from typing import Literal

from pydantic import BaseModel

from catflow.core.errors import CatflowError
from catflow.structures.system import Energy


class Comparison(BaseModel):
    """`compared` has `delta_e`; `no_reference` has only the DFT at the ML minimum."""

    id: str
    status: Literal["compared", "no_reference", "failed", "pending"]
    reason: str | None = None  # why it failed
    delta_e: float | None = None  # eV: E(ML minimum) − E(reference)
    rmsd: float | None = None  # Å, over free atoms
    dft_energy: float | None = None  # eV, at the ML minimum or the end of its continuation
    dft_fmax: float | None = None  # eV/Å, at the ML minimum
    dft_steps: int | None = None  # evaluations of the continuation
    energy_gained: float | None = None  # eV by which the continuation went down
    reference_dft_steps: int | None = None  # if the reference was relaxed by DFT
    relaxation_status: str | None = None
    steps: int | None = None
    anomalies: list[str] = []


def energy_difference(first: Energy, second: Energy) -> float:
    """`first` minus `second`, provided that the two are alike."""
    if first.kind != second.kind:
        raise CatflowError(f"{second.kind} and {first.kind} energies cannot be subtracted")
    if first.settings != second.settings:
        raise CatflowError("the two energies come from different DFT settings")
    return first.value - second.value
