"""The tuned network and neighbour search against the paper's procedure, written plainly."""

import jax
import numpy as np
import plain
import pytest
from ase.build import molecule
from support import adslab

from catflow import GNSCalculator
from catflow.potentials.architecture import Architecture
from catflow.potentials.batch import prepare
from catflow.potentials.checkpoint import Checkpoint
from catflow.potentials.gns import initial_params
from catflow.structures.convert import from_atoms

SMALL = {"latent": 16, "hidden": 24, "layers": 2}
FORMS = {
    "paper": Architecture(**SMALL, repeats=3),
    "hard cap": Architecture(**SMALL, repeats=1, fade_edges=False),
    "multipoles": Architecture(**SMALL, repeats=1, hidden_layers=1, multipole_channels=4),
}


@pytest.mark.parametrize("size", FORMS.values(), ids=FORMS)
def test_forces_and_energy_equal_the_plain_ones(size):
    rng = np.random.default_rng(0)
    params = jax.tree.map(
        lambda w: w + rng.normal(0, 0.1, w.shape).astype("f4"), initial_params(size, 0)
    )
    model = Checkpoint("force_field", size, params, dict.fromkeys(["H", "C", "O", "Cu"], 0.0))
    # In a small cell an atom's own images tie, and a hard cap may choose either.
    for atoms in (adslab(cell="2x2" if size.fade_edges else "3x3"), molecule("CH3CH2OH")):
        atoms.positions += rng.normal(0, 0.1, (len(atoms), 3))
        structure, rotation = prepare(from_atoms(atoms), size.cutoff)
        forces, energy = plain.predict(model, params, structure)
        tuned = GNSCalculator(model)
        assert np.abs(forces).max() > 0.01
        assert tuned.get_forces(atoms) @ rotation == pytest.approx(
            np.array(forces)[: len(atoms)], abs=1e-3
        )
        assert tuned.get_potential_energy(atoms) == pytest.approx(float(energy), abs=1e-3)
