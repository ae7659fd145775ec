"""The pw.x single-point job."""

import time
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from jobflow import Maker, job

from catflow.core.hashing import digest
from catflow.core.paths import safe_name
from catflow.dft.qe.inputs import Calculation, plan_calculation
from catflow.dft.qe.outputs import PWError
from catflow.dft.qe.run import ranks, run_pw
from catflow.dft.qe.settings import QESettings, qe_settings
from catflow.flows.documents import RelaxationDoc, SinglePointDoc, SystemDoc
from catflow.structures.checks import defect
from catflow.structures.system import System

ALGORITHM_VERSION = 1  # raise it when the same settings start to give another energy
MIXING_PER_RETRY = 0.5  # changes how the SCF gets there, and not where it ends


@dataclass
class SinglePointMaker(Maker):
    """One pw.x calculation. A failure is returned as a document, with its reason."""

    name: str = "single point"
    qe: QESettings = field(default_factory=qe_settings)

    @job(output_schema=SinglePointDoc)
    def make(
        self, structure: SystemDoc, relaxation: RelaxationDoc | None = None, retry: int = 0
    ) -> SinglePointDoc:
        """A job at the end of `relaxation`; else at the structure's reference, if it has one.

        The cell, mesh and cutoffs always follow from `structure`, so both members of a pair
        share them.
        """
        initial = structure.system()
        system = relaxation.structure.system() if relaxation else _own_geometry(initial)
        relaxation_key = relaxation.key if relaxation else None
        calculation = plan_calculation(initial, self.qe)
        gentler = replace(self.qe, mixing_beta=self.qe.mixing_beta * MIXING_PER_RETRY**retry)
        document = SinglePointDoc(
            key=self.key(initial, calculation, relaxation_key),
            status="failed",
            reason=relaxation.reason if relaxation else defect(system),
            geometry_hash=system.geometry_hash,
            relaxation_key=relaxation_key,
            hamiltonian=calculation.hamiltonian,
            parameters=asdict(gentler) | calculation.basis,
        )
        if document.reason:
            return document
        folder = Path.cwd() / f"{safe_name(structure.id)}-{document.key[:8]}-{retry}"
        started = time.monotonic()
        try:
            result = run_pw(system, replace(calculation, settings=gentler), folder)
        except PWError as error:
            document.reason, document.transient = str(error), True
        else:
            document.status = "converged"
            document.energy, document.forces = result.energy, result.forces.tolist()
            document.run = {"version": result.version, "scf_iterations": result.scf_iterations}
        seconds = round(time.monotonic() - started, 1)
        document.run |= {"ranks": ranks(), "seconds": seconds, "folder": str(folder)}
        return document

    def key(self, system: System, calculation: Calculation, relaxation_key: str | None) -> str:
        """The key of the result, which is known before the relaxation has run."""
        geometry = relaxation_key or _own_geometry(system).geometry_hash
        qe = self.qe
        scf = (qe.mixing_mode, qe.mixing_beta, qe.conv_thr, qe.electron_maxstep)
        return digest(
            "single_point", ALGORITHM_VERSION, geometry, system.fixed, calculation.hamiltonian, scf
        )


def _own_geometry(system: System) -> System:
    return system if system.reference is None else system.at(system.reference)
