"""Getting energies and forces out of an ASE calculator or a TorchSim model."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from operator import mul
from typing import Any, NamedTuple

import numpy as np
from ase import Atoms

from catflow.core.errors import InputError, one_line
from catflow.potentials.substitution import OXYGEN, SIGNS, is_affected, variants
from catflow.structures.convert import to_atoms
from catflow.structures.surface import periodic_box
from catflow.structures.system import ADSORBATE, System

CPU_ATOMS, ACCELERATOR_ATOMS = 256, 2048  # in a TorchSim batch


class Answer(NamedTuple):
    """A model's prediction for one structure."""

    energy: float  # eV
    forces: np.ndarray  # (n, 3) in eV/Å, on fixed atoms too


class Backend:
    """An outside model that is loaded and ready."""

    batch_atoms = 1  # how many it is worth asking about at once
    avoid_hubbard = False  # see `substitution`

    def atoms(self, system: System) -> Atoms:
        """What the model gets to see."""
        return to_atoms(replace(system.at(system.positions), spins=None))

    def compute(self, structures: Sequence[Atoms]) -> list[Answer]:
        """Ask the model. It may raise anything."""
        raise NotImplementedError

    def predict(self, systems: Sequence[System]) -> list[Answer | str]:
        """Each system's answer, or why it has none.

        A batch that fails is halved, which isolates a bad structure and cures a lack of memory.
        """
        try:
            answers = self._summed(list(map(self._terms, systems)))
            return [_checked(*pair) for pair in zip(answers, systems, strict=True)]
        except Exception as error:  # outside packages share no exception
            reason = f"the potential raised {type(error).__name__}: {one_line(error)}"
        if len(systems) == 1:
            return [reason]
        half = len(systems) // 2
        return self.predict(systems[:half]) + self.predict(systems[half:])

    def _terms(self, system: System) -> list[System]:
        """An oxide is left as it is: with its own oxygen, all of it is on the scale of the U."""
        if not (self.avoid_hubbard and is_affected(system.numbers)):
            return [system]
        is_oxygen = system.numbers == OXYGEN
        if (system.tags[is_oxygen] != ADSORBATE).any():
            return [system]
        return [replace(system, numbers=own) for own in variants(system.numbers, is_oxygen)]

    def _summed(self, terms: list[list[System]]) -> list[Answer]:
        answers = iter(self.compute([self.atoms(term) for own in terms for term in own]))
        each = [zip(*islice(answers, len(own)), strict=True) for own in terms]
        return [Answer._make(sum(map(mul, SIGNS, part)) for part in parts) for parts in each]


class AseBackend(Backend):
    """One structure at a time."""

    def __init__(self, calculator: Any) -> None:
        self.calculator = calculator

    def compute(self, structures: Sequence[Atoms]) -> list[Answer]:
        """Ask the calculator."""
        try:
            return [self._one(atoms) for atoms in structures]
        except Exception:
            # Else it would take the next structure of these elements as already set up.
            self.calculator.atoms, self.calculator.results = None, {}
            raise

    def _one(self, atoms: Atoms) -> Answer:
        atoms.calc = self.calculator
        # Forces go first, as they bring the energy along. catflow's optimisers fix the atoms.
        forces = np.array(atoms.get_forces(apply_constraint=False), float)
        return Answer(float(atoms.get_potential_energy()), forces)


class TorchSimBackend(Backend):
    """Many structures in one call."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.batch_atoms = CPU_ATOMS if model.device.type == "cpu" else ACCELERATOR_ATOMS

    def atoms(self, system: System) -> Atoms:
        """A batch has one set of boundary conditions, so open axes become vacuum."""
        atoms = super().atoms(system)
        atoms.cell, atoms.pbc = periodic_box(system), True
        atoms.wrap()
        return atoms

    def compute(self, structures: Sequence[Atoms]) -> list[Answer]:
        """Ask the model."""
        from torch_sim.io import atoms_to_state

        output = self.model(atoms_to_state(list(structures), self.model.device, self.model.dtype))
        energies, forces = (
            output[name].detach().cpu().double().numpy() for name in ("energy", "forces")
        )
        parts = np.split(forces, np.cumsum([len(atoms) for atoms in structures])[:-1])
        return [Answer(*pair) for pair in zip(energies.ravel().tolist(), parts, strict=True)]


def backend_for(model: Any) -> Backend:
    """Wrap an ASE calculator or a TorchSim model. A backend is returned as it is."""
    if isinstance(model, Backend):
        return model
    if not isinstance(model, type | Atoms):
        if hasattr(model, "get_forces"):
            return AseBackend(model)
        if hasattr(model, "compute_forces"):
            return TorchSimBackend(model)
    raise InputError(f"expected an ASE calculator or a TorchSim model, not {model!r:.80}")


def _checked(answer: Answer, system: System) -> Answer | str:
    if answer.forces.shape != (len(system), 3):
        return f"the potential gave forces of shape {answer.forces.shape} for {len(system)} atoms"
    return answer
