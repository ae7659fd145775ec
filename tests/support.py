"""Structures and helpers that several test modules use."""

import json
import os
import subprocess
import sys
from pathlib import Path

import ase.io
import numpy as np
import pytest
from ase import Atoms
from ase.build import add_adsorbate, fcc111
from ase.constraints import FixAtoms

from catflow.generation.fcc import Chemistry
from catflow.generation.generate import GenerateRecipe
from catflow.structures import adslabs

SHARED = Path(os.environ.get("CATFLOW_DATA") or Path(__file__).parents[2] / "shared" / "data")
CATFLOW = str(Path(sys.executable).with_name("catflow"))

# Settings at which pw.x takes about a second for `tiny_adslab`. They test the plumbing only.
CHEAP_QE = {"ecutwfc": 12, "ecutrho": 60, "kpoint_length": 5, "conv_thr": 1e-3, "degauss": 0.05}
CHEAP_OPTIONS = [f"--set=qe.{key}={value}" for key, value in CHEAP_QE.items()]
# With `write_tiny_dataset`, for `catflow run` and `jf submit`.
TINY = ("relax_and_validate", "--dataset=tiny.extxyz", "--set=relax.max_steps=1", *CHEAP_OPTIONS)

SMALL_SET = GenerateRecipe(
    teacher="ase.calculators.emt:EMT",
    rattled_frames=4,
    fcc=Chemistry(hosts=["Pt"], facets=["100"], surface_cells=["1x1"], adsorbates=["C"]),
)


def shared(path):
    """A file of the real test data, or a skip."""
    if not (SHARED / path).exists():
        pytest.skip(f"the real data file {path} is absent; set CATFLOW_DATA to run this test")
    return SHARED / path


def adslab(name="CO", metal="Cu", cell="2x2", layers=3, fixed_layers=1, offset=(0.3, 0.1, 2.0)):
    """A tagged fcc(111) adslab with the adsorbate near the top site."""
    lattice_constant = {"Al": 4.06, "Cu": 3.68, "Pt": 4.0}[metal]
    slab = adslabs.build_slab(metal, "111", lattice_constant, cell, layers, fixed_layers)
    return adslabs.place(slab, adslabs.adsorbate(name), slab.info["sites"]["ontop"] + offset)


def ase_slab(layers=3, adsorbate="O", vacuum=8.0, size=(2, 2)):
    """A slab as ASE builds it: tags are layer numbers, and nothing is fixed."""
    slab = fcc111("Pt", (*size, layers), a=4.0, vacuum=vacuum)
    if adsorbate:
        add_adsorbate(slab, adsorbate, 1.5, "fcc")
    slab.info = {}
    return slab


def tiny_adslab(name, shift=0.0):
    """Two hydrogen atoms, one fixed, with a reference: the cheapest input that pw.x takes."""
    atoms = Atoms("H2", [(0, 0, 1), (0.1, 0, 1.9 + shift)], cell=(4, 4, 7), pbc=True, tags=[1, 2])
    atoms.set_constraint(FixAtoms([0]))
    atoms.new_array("pos_relaxed", np.array([(0, 0, 1), (0, 0, 1.8 + shift)]))
    atoms.info["id"] = name
    return atoms


def write_tiny_dataset(count):
    ase.io.write("tiny.extxyz", [tiny_adslab(f"s{i}", shift=0.05 * i) for i in range(count)])


def table_row(cli, name):
    (found,) = json.loads(cli("table", name, "--format=json")[1])
    return found


def fixed_indices(atoms):
    return sorted(index for constraint in atoms.constraints for index in constraint.index)


def catflow_command(*arguments, **environment):
    """Run the installed command in a process of its own."""
    command = [CATFLOW, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def write_reactions(table):
    """reactions.csv, and the hydrogen species that it may name."""
    Path("reactions.csv").write_bytes(table.encode())
    Path("h.XYZ").write_bytes("\ufeff1\r\n0 2\r\nH 0 0 0\r\n".encode())
    Path("h2.xyz").write_text("2\nhydrogen, Charge = 0, Multiplicity = 1\nH 0 0 0\nH 0 0 0.74\n")
    Path("h2+.xyz").write_text("2\ncharge=+1 mult=2\nH 0 0 0\nH 0 0 1.06\n")
