"""The ML force field as an ASE calculator."""

from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import jax
import numpy as np
from ase import Atoms
from ase.calculators.calculator import Calculator, all_changes
from ase.constraints import FixAtoms

from catflow.core.errors import InputError
from catflow.core.hashing import digest
from catflow.potentials.backends import AseBackend, Backend
from catflow.potentials.batch import prepare, shape_for, stack
from catflow.potentials.checkpoint import Checkpoint, Potential
from catflow.potentials.compilation import enable_compilation_cache
from catflow.potentials.gns import predict
from catflow.potentials.loading import display_name, get_potential
from catflow.structures.checks import malformation
from catflow.structures.convert import from_many
from catflow.structures.system import System

_predict = jax.jit(predict, static_argnums=(2, 3))


class GNSCalculator(Calculator):
    """Energy and forces from a GNS potential's folder; by default the starter's ML-FF.

    The forces are not the gradient of the energy, so use optimisers without a line search
    (BFGS, LBFGS, FIRE), and do not expect molecular dynamics to conserve energy.

    >>> atoms.calc = GNSCalculator()
    >>> atoms.get_forces()
    """

    implemented_properties: ClassVar[list[str]] = ["energy", "forces"]  # type: ignore[misc]

    def __init__(self, potential: str | Path | Checkpoint | None = None) -> None:
        super().__init__()  # it would take any keyword, and ignore it
        enable_compilation_cache()
        is_loaded = isinstance(potential, Checkpoint)
        model = potential if is_loaded else get_potential(potential).force_field
        if not isinstance(model, Checkpoint):
            raise InputError(f"{display_name(potential)} is no GNS: use its own ASE calculator")
        self.checkpoint = model
        self._params = jax.device_put(model.params)
        self._known: dict[str, System] = {}

    def calculate(
        self, atoms: Atoms | None = None, properties: Any = None, system_changes: Any = all_changes
    ) -> None:
        """Compute the energy and the forces on all atoms."""
        super().calculate(atoms)
        assert self.atoms is not None
        system = self._system(self.atoms)
        architecture = self.checkpoint.architecture
        structure, rotation = prepare(system, architecture.cutoff)
        shape = shape_for([structure], len(system))
        forces, energy = _predict(self._params, stack([structure], shape), shape, architecture)
        self.results = {
            "energy": np.asarray(energy).item() + self.checkpoint.energy_offset(system.numbers),
            "forces": np.asarray(forces, float)[0, 0, : len(system)] @ rotation.T,
        }

    def _system(self, atoms: Atoms) -> System:
        """Tags are inferred once and kept while atoms move, so that they cannot flip midway."""
        atoms = atoms.copy()
        # ASE itself applies all constraints; the fixed atoms only help to infer tags.
        atoms.constraints = [c for c in atoms.constraints if isinstance(c, FixAtoms)]
        fixed = [constraint.index for constraint in atoms.constraints]
        identity = digest(atoms.numbers, atoms.get_tags(), atoms.cell[:], atoms.pbc, fixed)
        system = self._known.get(identity) or from_many([atoms])[0]
        system = replace(system, positions=atoms.positions)
        if problem := malformation(system):
            raise InputError(f"{system.label}: {problem}")
        self.checkpoint.require_elements([system])
        self._known = {identity: system}
        return system


def backend_of(potential: Potential) -> Backend:
    """The force field of any potential, loaded and ready to be asked."""
    model = potential.force_field
    return AseBackend(GNSCalculator(model)) if isinstance(model, Checkpoint) else model.load()
