"""The batched ML relaxation job."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property

from jobflow import Maker, job

from catflow.core.hashing import digest
from catflow.flows.documents import RelaxationBatchDoc, RelaxationDoc, SystemDoc
from catflow.potentials.checkpoint import STARTER, Potential
from catflow.potentials.loading import get_potential, portable_folder, portable_name
from catflow.relaxation.protocols import DEFAULT_PROTOCOL, Protocol, fit_together
from catflow.structures.system import System

ALGORITHM_VERSION = 2  # raise it when the same inputs start to give another geometry


@dataclass
class RelaxMaker(Maker):
    """Relax structures in one batch. The fields are those of `catflow.relax`.

    A job holds only text, so an outside model is given by short name or import path.
    """

    name: str = "relax"
    potential: str = STARTER
    protocol: str = DEFAULT_PROTOCOL
    max_steps: int | None = None
    fmax: float | None = None
    easy: str | None = None

    def __post_init__(self) -> None:
        self.potential = portable_name(self.potential)  # jobs run in folders of their own
        self.easy = None if self.easy is None else portable_folder(self.easy)

    @job(output_schema=RelaxationBatchDoc)
    def make(self, structures: Sequence[SystemDoc]) -> RelaxationBatchDoc:
        """A job whose `output.relaxations` are in the order of `structures`."""
        from catflow.relaxation.engine import relax_systems

        systems = [structure.system() for structure in structures]
        results = relax_systems(systems, self.networks, self.stages)
        return RelaxationBatchDoc(
            relaxations=[
                RelaxationDoc(
                    key=self.key(system),
                    status=result.status,
                    reason=result.reason,
                    structure=SystemDoc.of(replace(result.system, reference=None)),
                    geometry_hash=result.system.geometry_hash,
                    steps=result.steps,
                    fmax=result.fmax,
                    anomalies=list(result.anomalies),
                    ml_energy=result.system.energy.value if result.system.energy else None,
                    potential=self.networks.checksums,
                    protocol=self.protocol,
                )
                for system, result in zip(systems, results, strict=True)
            ]
        )

    def key(self, system: System) -> str:
        """The key of this system's result. Its id and its reference play no part."""
        return digest(
            "relaxation", self.fingerprint, system.geometry_hash, system.tags, system.fixed
        )

    @cached_property
    def _fitted(self) -> tuple[Potential, Protocol]:
        potential = get_potential(self.potential, self.easy)
        return fit_together(potential, self.protocol, self.max_steps, self.fmax)

    @property
    def networks(self) -> Potential:
        """The models that the protocol uses."""
        return self._fitted[0]

    @property
    def stages(self) -> Protocol:
        """The protocol, with this Maker's limits."""
        return self._fitted[1]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that a result depends on, apart from the structure."""
        checksums = list(self.networks.checksums.values())
        return digest(ALGORITHM_VERSION, checksums, asdict(self.stages))
