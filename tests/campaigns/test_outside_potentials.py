import json
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import ase.io
import pytest
from ase.calculators.emt import EMT
from monty.json import MontyEncoder
from support import CHEAP_OPTIONS, tiny_adslab

from catflow import InputError
from catflow.core.paths import home_dir
from catflow.flows.packing import pack
from catflow.flows.relax import RelaxMaker
from catflow.potentials.checkpoint import load_potential
from catflow.structures.convert import from_atoms

RUN = ("run", "relax_and_validate", "--dataset=tiny.extxyz", *CHEAP_OPTIONS)
SCRIPT = """
from pathlib import Path
from ase.calculators.morse import MorsePotential
def make(weights):
    return MorsePotential(r0=float(Path(weights).read_text()))
"""
WORKER = """
import json, sys
from jobflow import run_locally
from monty.json import MontyDecoder
job = json.load(sys.stdin, cls=MontyDecoder)
print(run_locally(job, log=False)[job.uuid][1].output.model_dump_json())
"""
NAME = "model.py:make(weights='bond.txt')"


@pytest.fixture(autouse=True)
def files(isolated):
    ase.io.write("tiny.extxyz", tiny_adslab("a"))
    Path("model.py").write_text(SCRIPT)
    Path("bond.txt").write_text("0.8")


def test_a_stored_job_runs_in_another_process_and_folder():
    system, maker = from_atoms(tiny_adslab("a")), RelaxMaker(potential=NAME)
    stored = json.dumps(maker.make([pack(system)]), cls=MontyEncoder)
    Path("worker").mkdir()
    output = subprocess.check_output(
        [sys.executable, "-c", WORKER], input=stored, text=True, cwd="worker"
    )
    (result,) = json.loads(output)["relaxations"]
    assert (result["key"], result["status"]) == (maker.key(system), "converged")
    assert ase.Atoms("H2", result["structure"]["positions"]).get_distance(0, 1) == pytest.approx(
        0.8, abs=1e-3
    )


def test_a_job_cannot_hold_an_instance():
    with pytest.raises(InputError, match="name it by import path"):
        RelaxMaker(potential=EMT())


def test_a_campaign_with_an_outside_model(store, cli):
    assert cli(*RUN, f"--potential={NAME}", "--easy=starter", "--name=c")[0] == 0
    assert json.loads(cli("table", "c", "--format=json")[1])[0]["n"] == 1
    assert set(store.results.find_one({"kind": "relaxation"})["potential"]) == {
        "easy",
        "force_field",
    }
    again = (*RUN, f"--potential={NAME}", "--easy=starter", "--dry-run")
    assert "0 relaxations and 0 DFT calculations" in cli(*again)[1]
    Path("bond.txt").write_text("0.75")
    assert "1 relaxations and 1 DFT calculations" in cli(*again)[1]


def test_a_model_that_cannot_be_built_stops_a_campaign_before_it_is_stored(cli):
    with pytest.raises(InputError, match="missing 1 required"):
        cli(*RUN, "--potential=model.py:make")
    assert not home_dir().exists()


def test_the_plan_gives_a_command_that_measures_an_outside_model(cli):
    plan = cli(*RUN, f"--potential={NAME}", "--dry-run")[1]
    assert "catflow has not measured" in plan
    assert "with no Easy Potential" in plan
    (command,) = (line for line in plan.splitlines() if "catflow evaluate" in line)
    assert json.loads(cli(*shlex.split(command)[1:], "--json")[1])["converged_share"] == 1


def test_the_plan_gives_a_checkpoints_errors(cli):
    errors = {"force_mae": 0.1, "force_mae_of_zero": 0.2, "adwt": 0.4, "adwt_unrelaxed": 0.3}
    training = {"labels": "some DFT", "evaluated_on": "a test set"}
    checkpoint = replace(load_potential().force_field, errors=errors, training=training)
    checkpoint.save(Path("measured"))
    replace(checkpoint, errors={}).save(Path("unmeasured"))
    plan = cli(*RUN, "--potential=measured", "--dry-run")[1]
    assert "force MAE 0.100 eV/Å (zero force: 0.200)\n" in plan
    assert "against some DFT labels" in plan
    assert "ADwT 0.400 (no relaxation: 0.300) on a test set" in plan
    assert "trying things out" not in plan
    assert "catflow evaluate" in cli(*RUN, "--potential=unmeasured", "--dry-run")[1]
