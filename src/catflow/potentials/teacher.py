"""The outside model that labels generated training data."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar

import jraph
import numpy as np
from ase import Atoms
from ase.calculators.calculator import Calculator, all_changes

from catflow.core.errors import InputError, one_line
from catflow.core.paths import data_dir
from catflow.potentials.calculator import GNSCalculator
from catflow.potentials.compilation import enable_compilation_cache, padded_size

NEQUIX = "nequix-omat-1"
# Nequix is trained on PBE, whose bonds are about 1 % shorter than those of RPBE.
PBE_TO_RPBE_LENGTH = 1.01


def load_teacher(name: str) -> Calculator:
    """Nequix-OMat by name, a potential's folder, or any ASE calculator by import path."""
    if Path(name).is_dir():
        return GNSCalculator(name)
    try:
        return NequixTeacher() if name == NEQUIX else resolve_name(name)()
    except (ImportError, AttributeError, ValueError, OSError) as error:
        hint = "; see docs/potentials.md for how to install it" if name == NEQUIX else ""
        raise InputError(f"teacher {name!r} cannot be loaded: {one_line(error)}{hint}") from error


class NequixTeacher(Calculator):
    """Nequix-OMat on coordinates scaled towards RPBE.

    Its own calculator compiles again for nearly every new structure, which takes longer
    than labelling one. This one pads to a few shapes.
    """

    implemented_properties: ClassVar[list[str]] = ["energy", "forces"]  # type: ignore[misc]

    def __init__(self) -> None:
        import equinox
        from nequix.calculator import from_pretrained

        super().__init__()
        enable_compilation_cache()
        local = data_dir() / "nequix" / f"{NEQUIX}.nqx"  # without it, nequix downloads its own
        model, self._config = from_pretrained(
            NEQUIX, local if local.exists() else None, use_kernel=False
        )
        self._model = equinox.filter_jit(model)

    def calculate(
        self, atoms: Atoms | None = None, properties: Any = None, system_changes: Any = all_changes
    ) -> None:
        """Compute the energy and forces."""
        from nequix.data import atomic_numbers_to_indices, dict_to_graphstuple, preprocess_graph

        super().calculate(atoms)
        assert self.atoms is not None
        scaled = Atoms(
            self.atoms.numbers,
            self.atoms.positions / PBE_TO_RPBE_LENGTH,
            cell=self.atoms.cell[:] / PBE_TO_RPBE_LENGTH,
            pbc=self.atoms.pbc,
        )
        indices = atomic_numbers_to_indices(self._config["atomic_numbers"])
        graph = dict_to_graphstuple(
            preprocess_graph(scaled, indices, self._config["cutoff"], False)
        )
        n_edge = padded_size(int(graph.n_edge[0]), smallest=128, per_doubling=4)
        n_node = padded_size(max(len(scaled) + 1, n_edge // 24), smallest=8)
        energy, forces, _ = self._model(jraph.pad_with_graphs(graph, n_node, n_edge))
        self.results = {
            "energy": float(np.asarray(energy)[0]),
            "forces": np.asarray(forces, float)[: len(scaled)] / PBE_TO_RPBE_LENGTH,
        }
