"""The benchmark of a functional against a baseline, each also on the other's density."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field

from jobflow import Flow, Maker

from catflow.core.errors import InputError
from catflow.core.paths import safe_name
from catflow.dft.molecular.installation import require_pyscf
from catflow.dft.molecular.settings import LEARNED, MolecularSettings, canonical
from catflow.flows.molecular import SpeciesMaker
from catflow.flows.molecular_documents import MolecularDoc
from catflow.flows.stages import Keys
from catflow.flows.tasks import Member, Task
from catflow.structures.species import Species

MAX_COEFFICIENTS = 2_000_000  # of a baseline's orbitals, which must fit a database document
# For cost estimates only.
CYCLES = {"baseline": 80, "on_baseline": 4, "self_consistent": 150}
POINTS_PER_ATOM, FLOPS = 14_000, 2e10


@dataclass
class BenchmarkFunctionalsMaker(Maker):
    """A flow of up to three PySCF jobs for each species.

    >>> flow = BenchmarkFunctionalsMaker().make([Species("H", ["H"], [[0, 0, 0]], unpaired=1)])
    >>> flow.output["H"]["on_baseline"].energy
    """

    name: str = "benchmark functionals"
    baseline: str = "B3LYP"
    functional: str = "DM21"
    self_consistent: bool = True
    settings: MolecularSettings = field(default_factory=MolecularSettings)

    def __post_init__(self) -> None:
        self.baseline, self.functional = canonical(self.baseline), canonical(self.functional)
        if self.baseline in LEARNED:
            raise InputError(f"the baseline gives the start, so it cannot be {self.baseline}")
        if self.baseline == self.functional:
            raise InputError(f"baseline and functional are both {self.baseline}")
        require_pyscf()
        from catflow.dft.molecular.functionals import require_functional

        require_functional(self.baseline)
        require_functional(self.functional)

    def make(self, species: Sequence[Species]) -> Flow:
        """The flow's output has each species' documents, by its name and their roles."""
        members = [self.member(own) for own in species]
        tasks = self.tasks(members, {key for m in members for key in m.keys.values()}, {})
        outputs = {key: output for task in tasks for key, output in task.outputs.items()}
        results = {m.id: {role: outputs[key] for role, key in m.keys.items()} for m in members}
        return Flow([task.job for task in tasks], results, name=self.name)

    def member(self, species: Species) -> Member:
        """Work out a species' keys and costs. What could never be computed is an error here."""
        from catflow.dft.molecular.functionals import molecule

        mol, keys = molecule(species, self.settings.basis), self._jobs.keys(species)
        if mol.nao * mol.nelectron > MAX_COEFFICIENTS:
            raise InputError(
                f"species {species.name!r}: {mol.nao:,} basis functions times {mol.nelectron:,} "
                f"electrons is more than the limit of {MAX_COEFFICIENTS:,}"
            )
        if not self.self_consistent:
            del keys["self_consistent"]
        cycle = (POINTS_PER_ATOM * mol.natm * 10 + 6 * mol.nao * mol.nelectron) * mol.nao**2 / FLOPS
        hours = {role: CYCLES[role] * max(cycle, 0.1) / 3600 for role in keys}
        return Member(species.name, species.text, mol.natm, keys, hours)

    def keys_now(self, member: Member) -> Keys:
        """A stored member's keys, worked out anew."""
        return self._jobs.keys(Species.from_text(member.structure))

    def load_models(self) -> None:
        """Its `Program` has checked the weights already."""

    def tasks(
        self, members: Sequence[Member], wanted: Container[str], parents: Mapping[str, MolecularDoc]
    ) -> list[Task]:
        """Jobs for the `wanted` keys. The quick ones come first, so that a table fills early."""
        tasks: dict[str, Task] = {}
        for member in sorted(members, key=lambda member: member.core_hours["baseline"]):
            baseline = member.keys["baseline"]
            for role, key in member.keys.items():
                if key in wanted and key not in tasks:
                    parent = tasks[baseline].job if baseline in tasks else None
                    start = parent.output if parent else parents.get(baseline)
                    job = self._jobs.make(member.structure, role, start, key)
                    job.name = f"{safe_name(member.id)} {role}"
                    cost, waits_for = member.core_hours[role], parent.uuid if parent else None
                    tasks[key] = Task(job, role, {key: job.output}, member.atoms, cost, waits_for)
        return sorted(tasks.values(), key=lambda task: task.role == "self_consistent")

    @property
    def _jobs(self) -> SpeciesMaker:
        return SpeciesMaker("species", self.baseline, self.functional, self.settings)
