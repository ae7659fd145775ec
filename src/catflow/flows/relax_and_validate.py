"""The main job: relax with a learned potential, and let DFT compare the result with a reference."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ase import Atoms
from jobflow import Flow, Job, Maker

from catflow.dft.qe.inputs import plan_calculation
from catflow.flows.documents import RelaxationDoc, SystemDoc
from catflow.flows.pairing import STAGES
from catflow.flows.relax import RelaxMaker
from catflow.flows.single_point import SinglePointMaker
from catflow.flows.summary import CompareMaker, SummaryMaker
from catflow.structures.checks import defect, require_sound_reference
from catflow.structures.convert import from_many
from catflow.structures.system import System

Keys = dict[str, str]  # for the roles `relaxation`, `predicted` and `reference`


@dataclass
class RelaxAndValidateMaker(Maker):
    """A flow of one batched relaxation, two single points for each structure, and their summary.

    >>> flow = RelaxAndValidateMaker().make(catflow.read("mini"))
    >>> flow.output["summary"], flow.output["comparisons"]
    """

    name: str = "relax and validate"
    relax_maker: RelaxMaker = field(default_factory=RelaxMaker)
    single_point_maker: SinglePointMaker = field(default_factory=SinglePointMaker)
    compare_maker: CompareMaker = field(default_factory=CompareMaker)
    summary_maker: SummaryMaker = field(default_factory=SummaryMaker)

    def make(self, structures: Sequence[Atoms]) -> Flow:
        """The whole flow. A structure's reference geometry is its `arrays["pos_relaxed"]`."""
        systems = from_many(structures)
        documents, keys = [SystemDoc.of(system) for system in systems], self.keys(systems)
        wanted = {key: 0 for roles in keys for key in roles.values()}
        jobs, outputs = self.calculations(list(zip(documents, keys, strict=True)), wanted, {})
        columns = [[outputs.get(roles.get(role, "")) for roles in keys] for role in STAGES]
        comparisons = self.compare_maker.make(documents, *columns)
        summary = self.summary_maker.make(comparisons.output)
        output = {"comparisons": comparisons.output, "summary": summary.output}
        return Flow([*jobs, comparisons, summary], output, name=self.name)

    def keys(self, systems: Sequence[System]) -> list[Keys]:
        """The keys of each system's results. What could never be computed is an error here."""
        self.relax_maker.networks.require_elements(systems)
        all_keys = []
        for system in systems:
            keys = {"relaxation": self.relax_maker.key(system)}
            if not defect(system):  # a defect fails the relaxation, and no DFT is spent on it
                require_sound_reference(system)
                maker = self.single_point_maker
                calculation = plan_calculation(system, maker.qe)
                keys["predicted"] = maker.key(system, calculation, keys["relaxation"])
                if system.reference is not None:
                    keys["reference"] = maker.key(system, calculation, None)
            all_keys.append(keys)
        return all_keys

    def calculations(
        self,
        members: Sequence[tuple[SystemDoc, Keys]],
        wanted: Mapping[str, int],
        relaxations: Mapping[str, RelaxationDoc],
    ) -> tuple[list[Job], dict[str, Any]]:
        """Jobs for the `wanted` keys, parents first, and a reference to each key's output.

        `wanted` maps a key to how often it has failed. A single point at an ML minimum takes
        its geometry from the new relaxation job, or else from `relaxations`.
        """
        jobs: list[Job] = []
        outputs: dict[str, Any] = {}
        batch = {keys["relaxation"]: doc for doc, keys in members if keys["relaxation"] in wanted}
        if batch:
            jobs.append(self.relax_maker.make(list(batch.values())))
            outputs = {key: jobs[0].output.relaxations[index] for index, key in enumerate(batch)}
        geometries = {**relaxations, **outputs}
        for structure, keys in members:
            sources = {"predicted": geometries.get(keys["relaxation"]), "reference": None}
            for role, relaxation in sources.items():
                key = keys.get(role, "")
                if key in wanted and key not in outputs:
                    jobs.append(self.single_point_maker.make(structure, relaxation, wanted[key]))
                    jobs[-1].name = f"{structure.id} {role}"
                    outputs[key] = jobs[-1].output
        return jobs, outputs
