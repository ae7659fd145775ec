"""From clean slabs and adsorbates to their lowest adsorption energies, with little DFT."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from ase import Atoms
from jobflow import Flow, Maker, Response, job

from catflow.analysis.screening.candidates import Rules, next_for_dft
from catflow.analysis.screening.ranking import Reaction, rankings
from catflow.core.errors import naming
from catflow.core.paths import safe_name
from catflow.datasets.surfaces import as_adsorbates, as_slabs
from catflow.dft.presets import ADSORPTION_PRESET
from catflow.dft.qe.settings import qe_settings
from catflow.flows.dft import DFTRelaxMaker, SinglePointMaker
from catflow.flows.documents import SystemDoc
from catflow.flows.packing import pack, unpack
from catflow.flows.relax import RelaxMaker
from catflow.flows.relax_and_validate import RelaxAndValidateMaker
from catflow.flows.screening_outcomes import final_system, outcome_of, symmetries_of
from catflow.flows.stages import Keys
from catflow.flows.tasks import Member, Task
from catflow.potentials.checkpoint import STARTER
from catflow.structures.gases import Gases, is_open_shell
from catflow.structures.molecules import Adsorbate
from catflow.structures.placements import Surface
from catflow.structures.system import System

# The cutoff always allows for these, so that one more adsorbate seldom means new references.
USUAL_ELEMENTS = ("H", "C", "N", "O")


def _relaxing(guide: str | None = None) -> DFTRelaxMaker:
    return DFTRelaxMaker(dft=qe_settings(ADSORPTION_PRESET), guide=guide)


@dataclass
class ScreenAdsorptionMaker(Maker):
    """A flow of one batched relaxation of all placements, and then rounds of DFT on the best.

    `dft_maker` runs at the ML minima, and `reference_maker` relaxes the clean slabs and the gases,
    always with the former's DFT settings. Without a `dft_maker`, the potential alone ranks.

    >>> flow = ScreenAdsorptionMaker().make([slab], ["*CO", "*OH"])
    >>> flow.output["rankings"], flow.output["structures"]
    """

    name: str = "screen adsorption"
    relax_maker: RelaxMaker = field(default_factory=RelaxMaker)
    dft_maker: SinglePointMaker | None = field(default_factory=lambda: _relaxing(STARTER))
    reference_maker: SinglePointMaker = field(default_factory=_relaxing)
    rules: Rules = field(default_factory=Rules)
    gases: Gases = field(default_factory=Gases)
    seed: int = 0

    def __post_init__(self) -> None:
        if self.dft_maker:
            self.reference_maker = replace(self.reference_maker, dft=self.dft_maker.dft)

    def make(self, slabs: Sequence[Atoms], adsorbates: Sequence[str | Atoms]) -> Flow:
        """The whole flow. An adsorbate is a name, a file, or a molecule whose first atom binds."""
        systems, molecules = as_slabs(slabs), as_adsorbates(adsorbates)
        maker = self.with_one_cutoff(systems, molecules)
        members = maker.members(systems, molecules)
        wanted = {m.keys["relaxation"] for m in members if "relaxation" in m.keys}
        (relax,) = maker.tasks(members, wanted, {})
        plain = [member._asdict() for member in members]
        rounds = replace(maker).next_round(plain, relax.outputs, self.reactions(molecules))
        return Flow([relax.job, rounds], rounds.output, name=self.name)

    @job
    def next_round(
        self, plain: list[dict[str, Any]], results: dict[str, Any], reactions: dict[str, Reaction]
    ) -> Response:
        """Give way to the DFT jobs that are due and to another round, or else to the rankings."""
        members = {fields["id"]: Member(**fields) for fields in plain}
        own = {
            m.id: {role: results[key] for role, key in m.keys.items() if key in results}
            for m in members.values()
        }
        outcomes = [outcome_of(member, own[name]) for name, member in members.items()]
        symmetries = symmetries_of(members.values())
        if self.dft_maker and (due := next_for_dft(outcomes, symmetries, self.rules)):
            chosen = [members[outcome.id] for outcome in due]
            wanted = {key for member in chosen for key in member.keys.values()} - results.keys()
            tasks = self.tasks(chosen, wanted, results)
            outputs = {key: output for task in tasks for key, output in task.outputs.items()}
            rounds = replace(self).next_round(plain, results | outputs, reactions)
            return Response(replace=Flow([*(task.job for task in tasks), rounds], rounds.output))
        ranked = rankings(outcomes, symmetries, reactions, self.rules)
        best = [members[ranking.best.id] for ranking in ranked if ranking.best]
        finals = {m.id: SystemDoc.of(final_system(unpack(m.structure), own[m.id])) for m in best}
        return Response({"rankings": ranked, "structures": finals})

    def reactions(self, adsorbates: Sequence[Adsorbate]) -> dict[str, Reaction]:
        """The gases that go into each adsorbate."""
        return {adsorbate.name: self.gases.reaction(adsorbate) for adsorbate in adsorbates}

    def elements(self, slabs: Sequence[System], adsorbates: Sequence[Adsorbate]) -> list[str]:
        """All that DFT would meet."""
        parts = [Atoms(system.numbers) for system in (*slabs, *self._gases(adsorbates))]
        return sorted({symbol for atoms in parts for symbol in atoms.symbols})

    def with_one_cutoff(self, slabs: Sequence[System], adsorbates: Sequence[Adsorbate]) -> Self:
        """This Maker, with DFT settings that no longer depend on a structure's elements."""
        if not self.dft_maker:
            return self
        symbols = [*self.elements(slabs, adsorbates), *USUAL_ELEMENTS]
        dft = self.dft_maker.dft.for_elements(symbols)
        return replace(self, dft_maker=replace(self.dft_maker, dft=dft))

    def members(self, slabs: Sequence[System], adsorbates: Sequence[Adsorbate]) -> list[Member]:
        """Every placement, and the references. All DFT is held."""
        members = [member for slab in slabs for member in self._placements(slab, adsorbates)]
        if self.dft_maker:
            members += [self._reference("slab", slab, slab.id) for slab in slabs]
            members += [self._reference("gas", gas, gas.id) for gas in self._gases(adsorbates)]
        return members

    def keys_now(self, member: Member) -> Keys:
        """A stored member's keys, worked out anew."""
        if "relaxation" in member.keys:
            return self._adslabs.keys_now(member)
        assert member.about
        kind, name = member.about["kind"], member.about["name"]
        return self._reference(kind, unpack(member.structure), name).keys

    def load_models(self) -> None:
        """Raise an `InputError` if this process could not load an outside model."""
        self._adslabs.load_models()

    def tasks(
        self, members: Sequence[Member], wanted: Container[str], parents: Mapping[str, Any]
    ) -> list[Task]:
        """Jobs for the `wanted` keys, references first."""
        tasks = {}
        for member in members:
            for role, key in member.keys.items():
                if role in ("slab", "gas") and key in wanted:
                    assert member.about
                    maker = self._reference_maker(role, member.about["name"])
                    new = maker.make(member.structure, None, key)
                    new.name, hours = safe_name(member.id), member.core_hours[role]
                    tasks[key] = Task(new, role, {key: new.output}, member.atoms, hours)
        placements = [member for member in members if "relaxation" in member.keys]
        return [*tasks.values(), *self._adslabs.tasks(placements, wanted, parents)]

    @cached_property
    def _adslabs(self) -> RelaxAndValidateMaker:
        return RelaxAndValidateMaker(
            relax_maker=self.relax_maker, single_point_maker=self.dft_maker
        )

    def _gases(self, adsorbates: Sequence[Adsorbate]) -> list[System]:
        names = {name for reaction in self.reactions(adsorbates).values() for name in reaction}
        return [self.gases.boxed(name) for name in sorted(names)]

    def _placements(self, slab: System, adsorbates: Sequence[Adsorbate]) -> Iterator[Member]:
        surface = Surface(slab)
        for adsorbate in adsorbates:
            placements = list(surface.placements(adsorbate, self.rules.random_sites, self.seed))
            with naming(slab.label):
                surface.require_room(adsorbate, placements)
            group = f"{slab.id}+{adsorbate.name.removeprefix('*')}"
            about = {"kind": "placement", "slab": slab.id, "adsorbate": adsorbate.name}
            for name, adslab in placements:
                member = self._adslabs.member(replace(adslab, id=f"{group}+{name}"))
                yield member._replace(is_held=True, group=group, about=about | {"name": name})

    def _reference(self, role: str, system: System, name: str) -> Member:
        maker = self._reference_maker(role, name)
        calculation = maker.dft.plan(system)
        system = replace(system, id=f"{name}+{'clean' if role == 'slab' else 'gas'}")
        keys = {role: maker.key(system, calculation, None)}
        hours = calculation.core_hours(system) * maker.expected_evaluations(from_minimum=True)
        about = {"kind": role, "slab": name if role == "slab" else None, "name": name}
        return Member(
            system.id, pack(system), len(system), keys, {role: hours}, True, system.id, about
        )

    def _reference_maker(self, role: str, name: str) -> SinglePointMaker:
        maker = self.reference_maker
        if role == "gas":
            return replace(maker, dft=maker.dft.for_molecule(is_open_shell(name)))
        return maker
