"""The batched ML relaxation job."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from jobflow import Maker, job

from catflow.core.chunks import chunks
from catflow.core.errors import CatflowError
from catflow.core.hashing import array_digest, digest
from catflow.core.paths import runs_dir, safe_name
from catflow.flows.documents import RelaxationBatchDoc, RelaxationDoc, SystemDoc
from catflow.flows.packing import Packed, unpack
from catflow.flows.tasks import OTHER_VERSION
from catflow.potentials.checkpoint import STARTER, Potential
from catflow.potentials.loading import get_potential, portable_folder, portable_name
from catflow.relaxation.protocols import DEFAULT_PROTOCOL, Protocol, fit_together
from catflow.structures.system import System

if TYPE_CHECKING:
    from catflow.relaxation.engine import Relaxed

ALGORITHM_VERSION = 2  # raise it when the same inputs start to give another geometry
TRAJECTORIES_AT_ONCE = 32  # which are held in memory
TRACE_POINTS = 100


@dataclass
class RelaxMaker(Maker):
    """Relax structures in one batch. The fields are those of `catflow.relax`.

    A job holds only text, so an outside model is given by short name or import path. With
    `trajectory`, each structure's steps go to a file in `CATFLOW_RUNS`.
    """

    name: str = "relax"
    potential: str = STARTER
    protocol: str = DEFAULT_PROTOCOL
    max_steps: int | None = None
    fmax: float | None = None
    easy: str | None = None
    trajectory: bool = False

    def __post_init__(self) -> None:
        self.potential = portable_name(self.potential)  # jobs run in folders of their own
        self.easy = None if self.easy is None else portable_folder(self.easy)

    @job(output_schema=RelaxationBatchDoc)
    def make(
        self, structures: Sequence[Packed], fingerprint: str | None = None
    ) -> RelaxationBatchDoc:
        """A job whose `output.relaxations` are in the order of `structures`.

        If a `fingerprint` is given, the job fails unless that is its own.
        """
        import jax

        from catflow.relaxation.engine import relax_systems

        if fingerprint not in (None, self.fingerprint):
            raise CatflowError(OTHER_VERSION)
        documents = []
        at_once = TRAJECTORIES_AT_ONCE if self.trajectory else len(structures)
        for systems in chunks(map(unpack, structures), at_once):
            started = time.monotonic()
            results = relax_systems(systems, self.networks, self.stages)
            seconds = (time.monotonic() - started) / sum(map(_work, results))
            for system, result in zip(systems, results, strict=True):
                run = {"device": jax.devices()[0].device_kind, "seconds": seconds * _work(result)}
                documents.append(self._document(self.key(system), result, run))
        return RelaxationBatchDoc(relaxations=documents)

    def key(self, system: System) -> str:
        """The key of this system's result. Its id and its reference play no part."""
        marks = array_digest(system.tags, system.fixed)
        return digest("relaxation", self.fingerprint, system.geometry_hash, marks)

    @cached_property
    def _fitted(self) -> tuple[Potential, Protocol]:
        potential = get_potential(self.potential, self.easy)
        networks, protocol = fit_together(potential, self.protocol, self.max_steps, self.fmax)
        stages = tuple(replace(stage, keep_frames=self.trajectory) for stage in protocol.stages)
        return networks, replace(protocol, stages=stages)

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

    def _document(self, key: str, result: "Relaxed", run: dict[str, Any]) -> RelaxationDoc:
        return RelaxationDoc(
            key=key,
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
            run=run,
            **(_kept(key, result.trajectory) if result.trajectory else {}),
        )


def _work(result: "Relaxed") -> int:
    """A batch's time is shared out by atoms times force calls."""
    return len(result.system) * (result.steps + 1) or 1


def _kept(key: str, trajectory: Sequence[System]) -> dict[str, Any]:
    """Write the frames to a file. The document gets its name, and a few of the energies."""
    from catflow.datasets.output import write_structures
    from catflow.structures.convert import to_atoms

    path = runs_dir() / f"{safe_name(trajectory[0].id)}-{key[:10]}.traj"
    write_structures(path, (to_atoms(replace(frame, reference=None)) for frame in trajectory))
    energies = [(step, frame.energy.value) for step, frame in enumerate(trajectory) if frame.energy]
    stride = 1 + len(energies) // TRACE_POINTS
    return {"trajectory": str(path), "trace": [*energies[:-1:stride], energies[-1]]}
