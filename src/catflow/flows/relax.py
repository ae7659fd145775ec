"""The batched ML relaxation job."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property

from jobflow import Maker, job

from catflow.core.hashing import digest
from catflow.flows.documents import RelaxationBatchDoc, RelaxationDoc, SystemDoc
from catflow.potentials.checkpoint import STARTER, Potential, load_potential, potential_folder
from catflow.relaxation.protocols import DEFAULT_PROTOCOL, Protocol, get_protocol
from catflow.structures.system import System

ALGORITHM_VERSION = 1  # raise it when the same inputs start to give another geometry


@dataclass
class RelaxMaker(Maker):
    """Relax structures in one batch. The fields are those of `catflow.relax`."""

    name: str = "relax"
    potential: str = STARTER
    protocol: str = DEFAULT_PROTOCOL
    max_steps: int | None = None
    fmax: float | None = None

    def __post_init__(self) -> None:
        if self.potential != STARTER:  # jobs run in folders of their own
            self.potential = str(potential_folder(self.potential).absolute())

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
                    potential={c.objective: c.checksum for c in self.networks.checkpoints},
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
    def networks(self) -> Potential:
        """The potential's checkpoints."""
        return load_potential(self.potential)

    @cached_property
    def stages(self) -> Protocol:
        """The protocol, with this Maker's limits."""
        return get_protocol(
            self.protocol, self.networks.easy is not None, self.max_steps, self.fmax
        )

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that a result depends on, apart from the structure."""
        checksums = [checkpoint.checksum for checkpoint in self.networks.checkpoints]
        return digest(ALGORITHM_VERSION, checksums, asdict(self.stages))
