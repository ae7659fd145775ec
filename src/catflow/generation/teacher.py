"""The model that labels generated structures."""

from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from ase import Atoms
from ase.calculators.calculator import Calculator, all_changes

from catflow.core.errors import InputError
from catflow.potentials.calculator import backend_of
from catflow.potentials.loading import get_potential
from catflow.structures.convert import as_given
from catflow.structures.system import Energy, System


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
        (answer,) = self._backend.predict([as_given(self.atoms, "", "")])
        if isinstance(answer, str):
            raise InputError(f"the teacher cannot label {self.atoms.symbols.formula}: {answer}")
        self.results = answer._asdict()

    def label(self, system: System) -> System:
        """The system with its energy and forces."""
        atoms = Atoms(
            system.numbers, system.positions, tags=system.tags, cell=system.cell, pbc=system.pbc
        )
        forces, value = self.get_forces(atoms), float(self.get_potential_energy(atoms))
        energy = Energy(value, self._model.energy_kind, self._model.labels)
        return replace(system, energy=energy, forces=forces)
