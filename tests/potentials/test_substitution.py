"""Oxygen on the metals whose oxides have a Hubbard U in the models' training data."""

from dataclasses import replace

import numpy as np
import pytest
from ase.build import add_adsorbate, bcc110, fcc111, hcp0001
from ase.calculators.emt import EMT
from support import shared

import catflow
from catflow.generation.teacher import Teacher
from catflow.potentials.backends import AseBackend
from catflow.potentials.checkpoint import Potential, load_potential
from catflow.relaxation.engine import predict_systems
from catflow.structures.convert import from_atoms

# Metal-oxygen bonds in Å, about as DFT and diffraction give them.
SURFACES = [
    ("Ni", fcc111, "fcc", 1.85),
    ("Co", hcp0001, "hcp", 1.87),
    ("Fe", bcc110, "hollow", 1.87),
    ("Mo", bcc110, "hollow", 2.04),
    ("W", bcc110, "hollow", 2.07),
]


def covered(metal, builder=fcc111, site="fcc", height=1.4):
    atoms = builder(metal, (2, 2, 3), vacuum=8, periodic=True)
    add_adsorbate(atoms, "O", height, site)
    atoms.set_tags([0] * 8 + [1] * 4 + [2])
    return atoms


def terms(system):
    """Of O on Ni."""
    lists = [[28] * 12 + [7], [29] * 12 + [8], [29] * 12 + [7]]
    return [replace(system, numbers=np.array(numbers)) for numbers in lists]


def test_the_starter_keeps_oxygen_on_these_metals():
    ends = catflow.relax([covered(*surface[:3]) for surface in SURFACES])
    bonds = [end.get_distances(12, range(12), mic=True).min() for end in ends]
    assert bonds == pytest.approx([surface[3] for surface in SURFACES], abs=0.1)
    assert not any("anomalies" in end.info for end in ends)


def test_a_network_sums_three_terms_and_leaves_other_structures_as_they_were():
    starter = load_potential().force_field
    plain = replace(starter, architecture=replace(starter.architecture, avoid_hubbard=False))
    nickel, platinum = from_atoms(covered("Ni")), from_atoms(covered("Pt"))
    found, other = (r.system for r in predict_systems([nickel, platinum], Potential(starter)))
    a, b, c, d = (r.system for r in predict_systems([*terms(nickel), platinum], Potential(plain)))
    energy = a.energy.value + b.energy.value - c.energy.value
    assert found.energy.value == pytest.approx(energy, abs=1e-3)
    assert found.forces == pytest.approx(a.forces + b.forces - c.forces, abs=1e-4)
    assert other.forces == pytest.approx(d.forces, abs=1e-5)


def test_an_outside_model_sums_them_too_except_on_an_oxide():
    plain, avoiding, nickel = AseBackend(EMT()), AseBackend(EMT()), from_atoms(covered("Ni"))
    avoiding.avoid_hubbard = True
    oxide = replace(nickel, tags=np.minimum(nickel.tags, 1))
    found, on_oxide = avoiding.predict([nickel, oxide])
    a, b, c, whole = plain.predict([*terms(nickel), nickel])
    assert found.forces == pytest.approx(a.forces + b.forces - c.forces)
    assert found.energy == pytest.approx(a.energy + b.energy - c.energy)
    assert on_oxide.energy == whole.energy != found.energy


def test_the_teacher_binds_oxygen_to_nickel(monkeypatch):
    monkeypatch.setenv("CATFLOW_DATA", str(shared("nequix/nequix-omat-1.nqx").parents[1]))
    systems = [from_atoms(covered("Ni", height=height)) for height in (1.15, 5)]
    near, far = Teacher("nequix-omat-1").label_all(systems)
    assert -7 < near.energy.value - far.energy.value < -4
