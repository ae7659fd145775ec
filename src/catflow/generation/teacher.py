"""The model that labels generated structures."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from ase import Atoms
from ase.calculators.calculator import Calculator, all_changes
from ase.symbols import Symbols

from catflow.core.chunks import chunks
from catflow.core.errors import InputError
from catflow.potentials.backends import Answer
from catflow.potentials.calculator import backend_of
from catflow.potentials.loading import get_potential
from catflow.structures.convert import as_given
from catflow.structures.system import Energy, System

AT_ONCE = 256  # structures, for a model that takes batches


class Teacher(Calculator):
    """The force field of any potential, also as an ASE calculator."""

    implemented_properties: ClassVar[list[str]] = ["energy", "forces"]  # type: ignore[misc]

    def __init__(self, potential: str | Path) -> None:
        super().__init__()
        found = get_potential(potential)
        self._model, self._backend = found.force_field, backend_of(found)

    def calculate(
        self, atoms: Atoms | None = None, properties: Any = None, system_changes: Any = all_changes
    ) -> None:
        """Compute the energy and the forces on all atoms."""
        super().calculate(atoms)
        assert self.atoms is not None
        self.results = self._answers([as_given(self.atoms, "", "")])[0]._asdict()

    def label(self, system: System) -> System:
        """The system with its energy and forces. They are known if ASE has just asked for them."""
        atoms = Atoms(
            system.numbers, system.positions, tags=system.tags, cell=system.cell, pbc=system.pbc
        )
        forces = self.get_forces(atoms)
        return self._labelled(system, Answer(float(self.get_potential_energy(atoms)), forces))

    def label_all(self, systems: Sequence[System]) -> list[System]:
        """The same for many, in batches if the model takes them."""
        chunked = chunks(systems, AT_ONCE if self._backend.batch_atoms > 1 else 1)
        answers = [answer for chunk in chunked for answer in self._answers(chunk)]
        return [self._labelled(*pair) for pair in zip(systems, answers, strict=True)]

    def _answers(self, systems: Sequence[System]) -> list[Answer]:
        answers = []
        for system, answer in zip(systems, self._backend.predict(systems), strict=True):
            if isinstance(answer, str):
                formula = Symbols(system.numbers).formula
                raise InputError(f"the teacher cannot label {formula}: {answer}")
            answers.append(answer)
        return answers

    def _labelled(self, system: System, answer: Answer) -> System:
        energy = Energy(answer.energy, self._model.energy_kind, self._model.labels)
        return replace(system, energy=energy, forces=answer.forces)
