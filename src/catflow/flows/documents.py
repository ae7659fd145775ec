"""What jobs return: small documents of plain lists, in eV and Å."""

from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel

from catflow.core.formats import SCHEMA_VERSION
from catflow.structures.system import Energy, EnergyKind, System

Vectors = list[list[float]]


class SystemDoc(BaseModel):
    """A `System` without its labels."""

    id: str
    numbers: list[int]
    positions: Vectors
    cell: Vectors
    pbc: list[bool]
    tags: list[int]
    fixed: list[bool]
    reference: Vectors | None = None

    @classmethod
    def of(cls, system: System) -> Self:
        """The document of a system."""
        arrays = {name: getattr(system, name) for name in cls.model_fields if name != "id"}
        return cls(id=system.id, **{k: v.tolist() for k, v in arrays.items() if v is not None})

    def system(self) -> System:
        """The system of this document."""
        return System(
            id=self.id,
            numbers=np.array(self.numbers, int),
            positions=np.array(self.positions).reshape(-1, 3),
            cell=np.array(self.cell),
            pbc=np.array(self.pbc),
            tags=np.array(self.tags, int),
            fixed=np.array(self.fixed, bool),
            reference=None if self.reference is None else np.array(self.reference),
        )


class RelaxationDoc(BaseModel):
    """The end of an ML relaxation. A failed one holds its input, and the reason."""

    schema_version: int = SCHEMA_VERSION
    kind: Literal["relaxation"] = "relaxation"
    key: str
    status: Literal["converged", "max_steps", "failed"]
    reason: str | None
    structure: SystemDoc
    geometry_hash: str
    steps: int
    fmax: float | None
    anomalies: list[str]
    ml_energy: float | None
    potential: dict[str, str]  # the checksum of each network
    protocol: str
    run: dict[str, Any] = {}  # the device, and this structure's share of the batch's seconds
    trajectory: str | None = None  # a file on the worker, if it was kept
    trace: list[tuple[int, float]] = []  # some of that trajectory's steps, with their ML energies


class RelaxationBatchDoc(BaseModel):
    """The output of one relaxation job, in the order of its input."""

    relaxations: list[RelaxationDoc]


class Optimisation(BaseModel):
    """How a DFT relaxation went."""

    positions: Vectors  # at the end, to which the document's energy and forces belong
    evaluations: int
    start_energy: float
    start_fmax: float


class DFTDoc(BaseModel):
    """A DFT single point or relaxation. Only a converged one has an energy."""

    schema_version: int = SCHEMA_VERSION
    kind: Literal["single_point", "dft_relaxation"] = "single_point"
    key: str
    status: Literal["converged", "failed"]
    reason: str | None = None
    transient: bool = False  # whether another attempt might succeed
    geometry_hash: str  # of the geometry that it was given
    relaxation_key: str | None  # if the geometry is that of a relaxation
    hamiltonian: str  # a hash of all settings that the energy depends on
    energy: float | None = None
    energy_kind: EnergyKind = "total"
    forces: Vectors | None = None
    optimisation: Optimisation | None = None
    parameters: dict[str, Any]
    corrections: list[dict[str, str]] = []  # each failure on the way, and its remedy
    run: dict[str, Any] = {}  # program version, ranks, seconds, SCF iterations, folder

    @property
    def origin(self) -> tuple[str, str, Any] | None:
        """The result that it rests on: its key, a field, and the value that this must have."""
        if self.relaxation_key:
            return self.relaxation_key, "geometry_hash", self.geometry_hash
        return None

    @property
    def headline(self) -> str:
        """For a log."""
        if self.status == "converged":
            return f"{self.energy:.3f} eV in {self.run['seconds']:.0f} s"
        return f"{self.reason}" + (f" (see {self.run['folder']})" if self.run else "")

    def labelled_energy(self) -> Energy:
        """The energy of a converged calculation, with its kind and settings."""
        assert self.energy is not None
        return Energy(self.energy, self.energy_kind, self.hamiltonian)
