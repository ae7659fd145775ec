"""The DFT jobs: a single point, and a relaxation."""

import time
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal

from jobflow import Maker, job

from catflow.core.allocation import ranks
from catflow.core.hashing import array_digest, digest
from catflow.dft.interface import Calculation, Code, DFTError, DFTResult
from catflow.dft.qe.settings import qe_settings
from catflow.flows.documents import DFTDoc, Optimisation, RelaxationDoc
from catflow.flows.folders import own_folder
from catflow.flows.guidance import guided
from catflow.flows.packing import Packed, unpack
from catflow.flows.pairing import reference_start
from catflow.flows.tasks import OTHER_VERSION
from catflow.potentials.loading import get_potential, portable_name
from catflow.structures.checks import defect
from catflow.structures.geometry import max_force
from catflow.structures.system import System

ALGORITHM_VERSION = 1  # raise it when the same settings start to give another energy
GUIDED_EVALUATIONS, NATIVE_EVALUATIONS, COLD_EVALUATIONS = 10, 30, 60  # for cost estimates only


@dataclass
class SinglePointMaker(Maker):
    """One SCF by pw.x or VASP. A failure is returned as a document, with its reason."""

    name: str = "single point"
    dft: Code = field(default_factory=qe_settings)
    kind: ClassVar[Literal["single_point", "dft_relaxation"]] = "single_point"

    @job(output_schema=DFTDoc)
    def make(
        self, structure: Packed, relaxation: RelaxationDoc | None = None, key: str | None = None
    ) -> DFTDoc:
        """A job at the end of `relaxation`, or else at the structure's `reference_start`.

        The cell, mesh and cutoffs always follow from `structure`, so both members of a pair
        share them. If a `key` is given, nothing is computed unless the result would have it.
        """
        initial = unpack(structure)
        system = relaxation.structure.system() if relaxation else reference_start(initial)
        relaxation_key = relaxation.key if relaxation else None
        calculation = self.dft.plan(initial)
        document = DFTDoc(
            kind=self.kind,
            key=self.key(initial, calculation, relaxation_key),
            status="failed",
            reason=relaxation.reason if relaxation else defect(system),
            geometry_hash=system.geometry_hash,
            relaxation_key=relaxation_key,
            hamiltonian=calculation.hamiltonian,
            parameters=calculation.parameters,
        )
        if key not in (None, document.key):
            document.reason = OTHER_VERSION
        if document.reason:
            return document
        started = time.monotonic()
        with own_folder(initial.id, document.key, document.geometry_hash) as folder:
            try:
                result = self.compute(calculation, system, folder, document)
            except DFTError as error:
                document.reason, document.transient = str(error), error.transient
                document.corrections, document.run = error.corrections, {"failure": error.failure}
            else:
                document.status, document.corrections = "converged", result.corrections
                document.energy, document.forces = result.energy, result.forces.tolist()
                document.run = {"version": result.version, "scf_iterations": result.scf_iterations}
        seconds = round(time.monotonic() - started, 1)
        document.run |= {"ranks": ranks(), "seconds": seconds, "folder": str(folder)}
        return document

    def key(self, system: System, calculation: Calculation, relaxation_key: str | None) -> str:
        """The key of the result, which is known before the relaxation has run."""
        geometry = relaxation_key or reference_start(system).geometry_hash
        physics = array_digest(system.fixed), calculation.hamiltonian, self.dft.convergence
        return digest(self.method(), ALGORITHM_VERSION, geometry, physics)

    def method(self) -> Any:
        """What else goes into the key."""
        return self.kind

    def expected_evaluations(self, from_minimum: bool) -> float:
        """How many single points the job is likely to cost."""
        return 1

    def compute(
        self, calculation: Calculation, system: System, folder: Path, document: DFTDoc
    ) -> DFTResult:
        """Run the code, and add to `document` whatever is particular to this kind of job."""
        return calculation.single_point(system, folder)


@dataclass
class DFTRelaxMaker(SinglePointMaker):
    """Relax until the DFT forces are below `fmax`, by the code's own optimiser or with a `guide`.

    `max_steps` only bounds the cost, so it is no part of a key: a relaxation that runs out of
    steps has failed, and with more it goes on from where it was.
    """

    name: str = "DFT relaxation"
    fmax: float = 0.03
    max_steps: int = 200
    guide: str | None = None  # a potential, named as for `RelaxMaker`
    kind: ClassVar[Literal["single_point", "dft_relaxation"]] = "dft_relaxation"

    def __post_init__(self) -> None:
        self.guide = self.guide and portable_name(self.guide)

    def method(self) -> Any:
        """Another guide may lead to another minimum."""
        return self.kind, self.fmax, self._guide_checksum

    def expected_evaluations(self, from_minimum: bool) -> float:
        """A guess."""
        near = GUIDED_EVALUATIONS if self.guide else NATIVE_EVALUATIONS
        return min(near if from_minimum else COLD_EVALUATIONS, self.max_steps)

    def compute(
        self, calculation: Calculation, system: System, folder: Path, document: DFTDoc
    ) -> DFTResult:
        """Relax, and record the way there."""
        if self.guide:
            result = guided(calculation, system, folder, self.guide, self.fmax, self.max_steps)
        else:
            result = calculation.relax(system, folder, self.fmax, self.max_steps)
        if max_force(result.forces, system.fixed) > self.fmax:
            problem = f"the forces were still above {self.fmax:g} eV/Å at validate.max_steps"
            raise DFTError("max_steps", problem, corrections=result.corrections)
        document.optimisation = Optimisation(
            positions=result.positions.tolist(),
            evaluations=result.evaluations,
            start_energy=result.start_energy,
            start_fmax=result.start_fmax,
        )
        return result

    @cached_property
    def _guide_checksum(self) -> str | None:
        return self.guide and get_potential(self.guide, "none").checksums["force_field"]
