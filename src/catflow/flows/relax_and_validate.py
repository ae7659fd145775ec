"""The main job: relax with a learned potential, and let DFT compare the result with a reference."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ase import Atoms
from jobflow import Flow, Maker

from catflow.core.paths import safe_name
from catflow.flows.dft import SinglePointMaker
from catflow.flows.documents import RelaxationDoc
from catflow.flows.packing import pack, unpack
from catflow.flows.pairing import reference_start
from catflow.flows.relax import RelaxMaker
from catflow.flows.stages import Keys
from catflow.flows.summary import CompareMaker, SummaryMaker
from catflow.flows.tasks import Member, Task
from catflow.potentials.outside import OutsideModel
from catflow.structures.checks import defect, require_sound_reference
from catflow.structures.convert import from_many
from catflow.structures.system import System


@dataclass
class RelaxAndValidateMaker(Maker):
    """A flow of one batched relaxation, two DFT jobs for each structure, and their summary.

    `continuation_maker` takes the place of the single point at the ML minimum, and
    `reference_maker` that of the one at a given reference. Without any DFT Maker it only relaxes.

    >>> flow = RelaxAndValidateMaker().make(catflow.read("mini"))
    >>> flow.output["summary"], flow.output["comparisons"]
    """

    name: str = "relax and validate"
    relax_maker: RelaxMaker = field(default_factory=RelaxMaker)
    single_point_maker: SinglePointMaker | None = field(default_factory=SinglePointMaker)
    continuation_maker: SinglePointMaker | None = None
    reference_maker: SinglePointMaker | None = None
    compare_maker: CompareMaker = field(default_factory=CompareMaker)
    summary_maker: SummaryMaker = field(default_factory=SummaryMaker)

    def make(self, structures: Sequence[Atoms]) -> Flow:
        """The whole flow. A structure's reference geometry is its `arrays["pos_relaxed"]`."""
        members = [self.member(system) for system in from_many(structures)]
        tasks = self.tasks(members, {key for m in members for key in m.keys.values()}, {})
        outputs = {key: output for task in tasks for key, output in task.outputs.items()}
        results = [{r: outputs[key] for r, key in m.keys.items()} for m in members]
        comparisons = self.compare_maker.make([m.structure for m in members], results)
        summary = self.summary_maker.make(comparisons.output)
        output = {"comparisons": comparisons.output, "summary": summary.output}
        return Flow([*(task.job for task in tasks), comparisons, summary], output, name=self.name)

    def member(self, system: System, ml_reference: bool = False) -> Member:
        """Work out a system's keys and costs. What could never be computed is an error here.

        With `ml_reference`, the model's energy at a given reference is wanted too.
        """
        self.relax_maker.networks.require_elements([system])
        if self.reference_maker:
            system = replace(system, reference=None)
        keys, core_hours = {"relaxation": self.relax_maker.key(system)}, {}
        if not defect(system):  # a defect fails the relaxation, and no DFT is spent on it
            require_sound_reference(system)
            sources: dict[str, str | None] = {"predicted": keys["relaxation"]}
            if self.reference_maker or system.reference is not None:
                sources["reference"] = None
            if ml_reference and system.reference is not None:
                keys["ml_reference"] = self._energy_maker.key(reference_start(system))
            code = None
            for role, source in sources.items():
                if not (maker := self._dft_maker(role)):
                    continue
                if maker.dft is not code:
                    code, calculation = maker.dft, maker.dft.plan(system)
                    one = calculation.core_hours(system)
                keys[role] = maker.key(system, calculation, source)
                core_hours[role] = one * maker.expected_evaluations(from_minimum=bool(source))
        return Member(system.id, pack(system), len(system), keys, core_hours)

    def keys_now(self, member: Member) -> Keys:
        """A stored member's keys, worked out anew."""
        return self.member(unpack(member.structure), "ml_reference" in member.keys).keys

    def load_models(self) -> None:
        """Raise an `InputError` if this process could not load an outside model."""
        if isinstance(model := self.relax_maker.networks.force_field, OutsideModel):
            model.load()

    def tasks(
        self,
        members: Sequence[Member],
        wanted: Container[str],
        parents: Mapping[str, RelaxationDoc],
    ) -> list[Task]:
        """Jobs for the `wanted` keys, parents first.

        DFT at an ML minimum takes its geometry from the new relaxation job, or else from
        `parents`.
        """
        batch = {m.keys["relaxation"]: m for m in members if m.keys["relaxation"] in wanted}
        tasks = [self._ml_task("relaxation", batch)] if batch else []
        geometries = {**parents, **(tasks[0].outputs if batch else {})}
        at_references = {m.keys["ml_reference"]: m for m in members if "ml_reference" in m.keys}
        if others := {k: m for k, m in at_references.items() if k in wanted and k not in batch}:
            tasks.append(self._ml_task("ml_reference", others))
        taken = set()
        for member in members:
            for role, core_hours in member.core_hours.items():
                key = member.keys[role]
                source = member.keys["relaxation"] if role == "predicted" else ""
                if key in wanted and key not in taken and (maker := self._dft_maker(role)):
                    taken.add(key)
                    job = maker.make(member.structure, geometries.get(source), key)
                    job.name = f"{safe_name(member.id)} {role}"
                    parent = tasks[0].job.uuid if source in batch else None
                    tasks.append(
                        Task(job, role, {key: job.output}, member.atoms, core_hours, parent)
                    )
        return tasks

    def _dft_maker(self, role: str) -> SinglePointMaker | None:
        chosen = self.continuation_maker if role == "predicted" else self.reference_maker
        return chosen or self.single_point_maker

    @cached_property
    def _energy_maker(self) -> RelaxMaker:
        """A relaxation of no steps."""
        potential = self.relax_maker.potential
        return RelaxMaker("ML energies", potential, protocol="mlff", max_steps=0)

    def _ml_task(self, role: str, batch: Mapping[str, Member]) -> Task:
        maker, structures = self.relax_maker, [member.structure for member in batch.values()]
        if role == "ml_reference":
            maker = self._energy_maker
            structures = [pack(reference_start(unpack(packed))) for packed in structures]
        # The job copies its Maker, and this one holds no networks yet.
        job = replace(maker).make(structures, maker.fingerprint)
        results = job.output.relaxations  # only once: jobflow builds a JSON schema each time
        outputs = {key: results[index] for index, key in enumerate(batch)}
        return Task(job, role, outputs, sum(member.atoms for member in batch.values()))
