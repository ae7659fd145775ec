import json
from dataclasses import replace

import ase.io
import numpy as np
import pytest
from ase.calculators.emt import EMT
from ase.calculators.singlepoint import SinglePointCalculator
from ase.optimize import BFGS
from support import adslab

import catflow
from catflow.potentials.checkpoint import Potential, load_potential
from catflow.structures.convert import from_atoms

BY_PATH = "ase.calculators.emt:EMT"


def labelled(atoms, calculator, shift=0.0, **info):
    """The calculator's labels plus `shift`, with nonsense on the fixed atoms."""
    atoms = atoms.copy()
    forces = calculator.get_forces(atoms) + shift
    forces[atoms.get_tags() == 0] = 50
    energy = calculator.get_potential_energy(atoms) + shift
    atoms.calc, atoms.info = SinglePointCalculator(atoms, energy=energy, forces=forces), info
    return atoms


def small(metal="Pt"):
    return adslab("O", metal, "2x1", offset=(1.2, 0.7, 1.8))


def test_a_trajectory_gives_all_its_frames_and_one_relaxation(cli):
    atoms = small()
    atoms.calc = EMT()
    with BFGS(atoms, trajectory="run.traj", logfile=None) as optimiser:
        optimiser.run(0.005)
    command = ("evaluate", "--dataset=run.traj", f"--potential={BY_PATH}", "--fmax=0.005")
    code, text = cli(*command, "--json")
    found = json.loads(text)
    assert (code, found["n_frames"], found["n_relaxations"]) == (0, optimiser.nsteps + 1, 1)
    assert (found["force_mae"], found["force_cosine"]) == pytest.approx((0, 1), abs=1e-6)
    assert found["adwt"] > 0.98 > 0.8 > found["adwt_unrelaxed"]
    assert (found["converged_share"], found["n_failed"], found["n_blown_up"]) == (1, 0, 0)
    table = cli(*command, "--sample=2")[1]
    assert "2 labelled frames, 1 relaxations" in table
    assert "not comparable" in table


@pytest.mark.parametrize(
    ("info", "error"),
    [
        ({"settings": BY_PATH}, pytest.approx(0.25)),
        ({"settings": BY_PATH, "energy_kind": "adsorption"}, None),
        ({"settings": "another functional"}, None),
    ],
)
def test_only_free_atoms_and_like_energies_count(info, error):
    ase.io.write("frames.traj", [labelled(small(m), EMT(), 0.25, **info) for m in ("Pt", "Cu")])
    found = catflow.evaluate("frames.traj", BY_PATH)
    assert found.force_mae == pytest.approx(0.25)
    assert (found.energy_mae, found.energy_note is None) == (error, error is not None)
    assert (found.adwt, found.adwt_unrelaxed, found.median_steps) == (None, None, None)


def test_a_checkpoint_is_judged_in_batches_and_only_on_what_it_has_not_seen():
    starter = load_potential().force_field
    seen = replace(starter, trained_on=[from_atoms(small("Al")).adslab_hash])
    calculator = catflow.GNSCalculator()
    frames = [labelled(small(m), calculator, settings=starter.labels) for m in ("Pt", "Al", "Cu")]
    ase.io.write("frames.traj", frames)
    found = catflow.evaluate("frames.traj", Potential(seen))
    assert (found.n_frames, found.n_left_out) == (2, 1)
    assert (found.force_mae, found.energy_mae) == pytest.approx((0, 0), abs=1e-3)
    assert "1 left out" in found.table()
    with pytest.raises(catflow.InputError, match="selected on all"):
        catflow.evaluate("frames.traj@1", Potential(seen))


def test_a_failure_is_counted_and_earns_nothing(cli):
    good, bad = catflow.relax([small(), small()], BY_PATH)
    bad.symbols[-1] = "S"  # which EMT lacks
    for atoms in (good, bad):
        atoms.new_array("pos_relaxed", atoms.positions)
    ase.io.write("pairs.extxyz", [labelled(good, EMT()), bad.copy()])
    found = catflow.evaluate("pairs.extxyz", BY_PATH)
    assert (found.adwt, found.adwt_unrelaxed, found.n_failed) == (0.5, 1, 1)
    assert (found.converged_share, found.median_steps) == (0.5, 0)
    assert cli("evaluate", "--dataset=pairs.extxyz@1", f"--potential={BY_PATH}")[0] == 1


def test_data_without_usable_labels_is_refused():
    ase.io.write("bare.traj", small())
    ase.io.write("nan.traj", labelled(small(), EMT(), np.nan))
    for name, cause in (("bare.traj", "no structure has forces"), ("nan.traj", "not finite")):
        with pytest.raises(catflow.InputError, match=cause):
            catflow.evaluate(name, BY_PATH)
    with pytest.raises(catflow.InputError, match="sample must be above zero"):
        catflow.evaluate("mini", sample=0)
