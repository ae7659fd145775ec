"""The PySCF jobs: a baseline SCF, and another functional on its density or from it."""

import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from ase.units import Hartree
from jobflow import Maker, job

from catflow.core.allocation import ranks
from catflow.core.hashing import digest
from catflow.dft.molecular.installation import require_pyscf
from catflow.dft.molecular.settings import MolecularSettings, weights_checksum
from catflow.flows.folders import own_folder
from catflow.flows.molecular_documents import MolecularDoc, Rung
from catflow.flows.packing import pack_arrays, unpack_arrays
from catflow.flows.tasks import OTHER_VERSION
from catflow.structures.species import Species

if TYPE_CHECKING:
    from catflow.dft.molecular.calculation import Calculation
    from catflow.dft.molecular.ladder import Climb
    from catflow.dft.molecular.problem import Orbitals

ALGORITHM_VERSION = 2  # raise it when the same settings start to give another energy

Role = Literal["baseline", "on_baseline", "self_consistent"]


@dataclass
class SpeciesMaker(Maker):
    """One of a species' three calculations. Functionals are named as `canonical` spells them."""

    name: str = "species"
    baseline: str = "B3LYP"
    functional: str = "DM21"
    settings: MolecularSettings = field(default_factory=MolecularSettings)

    @job(output_schema=MolecularDoc)
    def make(
        self, species: str, role: Role, start: MolecularDoc | None = None, key: str | None = None
    ) -> MolecularDoc:
        """A job for a `Species.text`. The other two roles `start` from the baseline's result.

        If a `key` is given, nothing is computed unless the result would have it.
        """
        own, version = Species.from_text(species), require_pyscf()
        from catflow.dft.molecular.functionals import dispersion

        functional = self.baseline if role == "baseline" else self.functional
        document = MolecularDoc(
            key=self.keys(own)[role],
            status="failed",
            reason=start and start.reason,
            baseline_key=start and start.key,
            orbitals_hash=start and start.orbitals_hash,
            parameters={"functional": functional, **asdict(self.settings)},
        )
        if key not in (None, document.key):
            document.reason = OTHER_VERSION
        if document.reason:
            return document
        started, cpu = time.monotonic(), time.process_time()
        if own.electrons:
            self._compute(own, role, start, document)
        else:
            document.status, document.energy, document.baseline_energy = "converged", 0.0, 0.0
        if (correction := dispersion(own, functional)) is not None:
            document.dispersion = correction * Hartree
        times = {"seconds": time.monotonic() - started, "cpu_seconds": time.process_time() - cpu}
        document.run = {"version": version, "threads": ranks()}
        document.run |= {name: round(value, 1) for name, value in times.items()}
        return document

    def keys(self, species: Species) -> dict[str, str]:
        """By role. A species' name plays no part."""
        s = self.settings
        state = species.symbols, np.round(species.positions, 7) + 0.0, species.charge
        physics = s.basis.lower(), s.grid, s.exact, s.stability, self.baseline
        baseline = digest("baseline", ALGORITHM_VERSION, state, species.unpaired, physics)
        other = baseline, self.functional, weights_checksum(self.functional)
        return {
            "baseline": baseline,
            "on_baseline": digest("on_baseline", other),
            "self_consistent": digest("self_consistent", other, s.ladder, s.strategies),
        }

    def _compute(
        self, species: Species, role: Role, start: MolecularDoc | None, document: MolecularDoc
    ) -> None:
        from threadpoolctl import threadpool_limits

        from catflow.dft.molecular.calculation import Calculation

        with (
            threadpool_limits(ranks()),
            own_folder(species.name, document.key, document.orbitals_hash) as folder,
        ):
            calculation = Calculation(species, self.settings)
            getattr(self, f"_{role}")(calculation, start and _orbitals(start), folder, document)
            for checkpoint in folder.glob("*.npz"):
                checkpoint.unlink()

    def _baseline(
        self, calculation: "Calculation", _: None, folder: Path, document: MolecularDoc
    ) -> None:
        climbs, document.instabilities, document.stable = calculation.baseline(
            self.baseline, folder
        )
        _record(document, self.baseline, climbs)
        if document.status != "converged":
            document.status = "failed"  # nothing can be built on it
        else:
            spins = {str(spin): own.astype("f4") for spin, own in enumerate(climbs[-1].orbitals)}
            document.orbitals = pack_arrays(spins)
            document.orbitals_hash = digest(document.orbitals)

    def _on_baseline(
        self, calculation: "Calculation", start: "Orbitals", _: Path, document: MolecularDoc
    ) -> None:
        energy, maps = calculation.energy_on(self.functional, start)
        document.status, document.energy = "converged", energy * Hartree
        if maps is not None:
            document.heat_maps = pack_arrays({"shares": maps.astype("f2")})

    def _self_consistent(
        self, calculation: "Calculation", start: "Orbitals", folder: Path, document: MolecularDoc
    ) -> None:
        end = calculation.self_consistent(self.functional, start, folder)
        _record(document, self.functional, [end])
        if end.strategy:
            document.baseline_energy = (
                calculation.energy_on(self.baseline, end.orbitals)[0] * Hartree
            )


def _orbitals(baseline: MolecularDoc) -> "Orbitals":
    from catflow.dft.molecular.problem import orthonormal

    assert baseline.orbitals
    spins: dict[str, Any] = unpack_arrays(baseline.orbitals)
    return [orthonormal(spins[spin].astype(float)) for spin in sorted(spins)]


def _record(document: MolecularDoc, functional: str, climbs: "list[Climb]") -> None:
    from catflow.dft.molecular.problem import spin_squared

    document.rungs = [
        Rung(strategy=name, converged=name == climb.strategy, energies=[e * Hartree for e in trace])
        for climb in climbs
        for name, trace in climb.energies.items()
    ]
    if (end := climbs[-1]).strategy:
        document.status, document.strategy = "converged", end.strategy
        document.energy, document.s2 = end.energy * Hartree, spin_squared(end.orbitals)
    else:
        document.status = "not_converged"
        document.reason = f"{functional} did not converge with {', '.join(end.energies)}"
