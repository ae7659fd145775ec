"""What the PySCF jobs return. Energies are in eV."""

from typing import Any, Literal

from pydantic import BaseModel

from catflow.core.formats import SCHEMA_VERSION


class Rung(BaseModel):
    """One strategy's try at an SCF."""

    strategy: str
    converged: bool
    energies: list[float]  # at the start and after each cycle


class MolecularDoc(BaseModel):
    """A functional's SCF, or its energy on another one's density.

    A ladder that no strategy converges is a result, `not_converged`, and has no energy.
    """

    schema_version: int = SCHEMA_VERSION
    kind: Literal["molecular"] = "molecular"
    key: str
    status: Literal["converged", "not_converged", "failed"]
    reason: str | None = None
    transient: bool = False
    energy: float | None = None  # without dispersion
    baseline_energy: float | None = None  # the baseline functional's, on a ladder's density
    dispersion: float | None = None  # D3(BJ), if the functional has parameters
    strategy: str | None = None  # the one that converged
    s2: float | None = None
    rungs: list[Rung] = []
    instabilities: int | None = None  # how many a baseline followed, if it was tested
    stable: bool | None = None  # whether it ended at a minimum
    orbitals: str | None = None  # of a baseline: the occupied ones, packed
    orbitals_hash: str | None = None  # of a baseline's own, or of those that the job began with
    baseline_key: str | None = None
    heat_maps: str | None = None  # of a learned functional's features, packed
    parameters: dict[str, Any]
    run: dict[str, Any] = {}  # PySCF's version, threads, seconds

    @property
    def origin(self) -> tuple[str, str, Any] | None:
        """The result that it rests on: its key, a field, and the value that this must have."""
        if self.baseline_key:
            return self.baseline_key, "orbitals_hash", self.orbitals_hash
        return None

    @property
    def headline(self) -> str:
        """For a log."""
        if self.status != "converged":
            return f"{self.reason}"
        how = f"converged by {self.strategy}" if self.strategy else "done"
        return f"{how} in {self.run['seconds']:.0f} s"
