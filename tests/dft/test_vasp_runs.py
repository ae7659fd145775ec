"""Runs through atomate2 and custodian, against the stand-in of fake_vasp.py."""

import json
import logging
import os
import pickle
import subprocess
import sys
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import fake_vasp
import numpy as np
import psutil
import pytest
from ase import Atoms
from ase.calculators.emt import EMT
from ase.constraints import FixAtoms
from fake_vasp import starts

from catflow.core.errors import InputError
from catflow.dft.interface import DFTError
from catflow.dft.vasp.settings import vasp_settings
from catflow.dft.vasp.tags import PARALLEL, STEERING
from catflow.structures.convert import as_given, to_atoms
from catflow.structures.geometry import max_force

pytest.importorskip("atomate2")

from catflow.dft.vasp import recovery, run

FOLDER = Path("a run")


@pytest.fixture(autouse=True)
def stand_in(tmp_path, monkeypatch):
    return fake_vasp.use(tmp_path / "the vasp", monkeypatch)


def mixed(cell=((5.1, 0, 0), (0.4, 4.4, 0), (0, 0, 14))):
    """Elements that alternate, and atoms outside the cell."""
    positions = [(0, 0, 1), (1.2, 1, 2.4), (2.6, -0.1, 1), (-1.1, 6.4, 2.6), (1.3, 2.3, 0.8)]
    atoms = Atoms("CuOCuHPt", positions, cell=cell, pbc=True, tags=[0, 2, 1, 2, 0])
    atoms.set_constraint(FixAtoms([0, 4]))
    return as_given(atoms, "mixed", "")


def hydrogen(distance=1.1):
    atoms = Atoms("H2", [(0, 0, 0), (0, 0, -distance)], tags=[2, 2])
    return as_given(atoms, "H2", "")


def emt(system, positions):
    atoms = to_atoms(system.at(positions))
    atoms.calc = EMT()
    return atoms.get_potential_energy(), atoms.get_forces(apply_constraint=False)


def assert_belongs_to_its_geometry(result, system):
    energy, forces = emt(system, result.positions)
    assert result.energy == pytest.approx(energy, abs=1e-5)
    np.testing.assert_allclose(result.forces, forces, atol=1e-4)


def single_point(system=None, **options):
    system = system or hydrogen()
    return vasp_settings().plan(system).single_point(system, FOLDER, **options)


def relax(system, fmax=0.03, max_steps=50):
    return vasp_settings().plan(system).relax(system, FOLDER, fmax, max_steps)


def assert_started_at(result, system):
    energy, forces = emt(system, system.positions)
    assert result.start_energy == pytest.approx(energy, abs=1e-5)
    assert result.start_fmax == pytest.approx(max_force(forces, system.fixed), abs=1e-4)


def failures(outcome):
    return [correction["failure"] for correction in outcome.corrections]


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_single_point_comes_back_in_input_order(caplog, monkeypatch):
    from atomate2 import SETTINGS

    monkeypatch.setattr(SETTINGS, "VASP_INCAR_UPDATES", {"ISMEAR": 0})  # a user's own, ignored
    caplog.set_level(logging.DEBUG, "catflow.dft.vasp")
    system, here = mixed(), Path.cwd()
    result = single_point(system)
    assert (FOLDER / "POSCAR").read_text().splitlines()[5].split() == ["Cu", "O", "H", "Pt"]
    assert np.array_equal(result.positions, system.positions)
    assert_belongs_to_its_geometry(result, system)
    assert (result.evaluations, result.scf_iterations, result.corrections) == (1, 7, [])
    assert result.start_energy is None
    assert "atomate2 did not finish" not in caplog.text
    assert Path.cwd() == here
    left = {path.name for path in FOLDER.iterdir()}
    assert {"INCAR", "POTCAR.spec", "vasprun.xml", "custodian.json"} <= left
    assert not {"POTCAR", "WAVECAR"} & left
    assert single_point(system).energy == result.energy
    assert len(starts(FOLDER)) == 1


def test_a_relaxation_keeps_order_frame_fixed_atoms_and_one_budget_over_restarts(monkeypatch):
    monkeypatch.setenv("FAKE_VASP", "kill,zbrent")
    system = mixed(cell=((0.4, 4.4, 0), (5.1, 0, 0), (0, 0, 14)))  # left-handed
    result = relax(system, max_steps=6)
    assert failures(result) == ["killed", "line_search"]
    assert [start["incar"]["NSW"] for start in starts(FOLDER)] == [6, 4, 2]
    assert result.evaluations == 6
    assert_started_at(result, system)
    assert max_force(result.forces, system.fixed) > 0.03
    assert_belongs_to_its_geometry(result, system)
    assert np.array_equal(result.positions[system.fixed], system.positions[system.fixed])
    assert 0.01 < np.abs(result.positions - system.positions).max() < 0.8


def test_stretched_hydrogen_relaxes_and_then_needs_one_evaluation():
    system = hydrogen()
    result = relax(system)
    assert result.evaluations > 2
    assert max_force(result.forces, system.fixed) < 0.03
    assert_belongs_to_its_geometry(result, system)
    again = relax(system.at(result.positions))
    assert again.evaluations == 1
    assert np.array_equal(again.positions, result.positions)
    assert again.start_energy == again.energy


def test_the_density_and_its_remedies_are_reused_only_under_the_same_hamiltonian(monkeypatch):
    monkeypatch.setenv("FAKE_VASP", "bands")
    system = hydrogen()
    calculation = vasp_settings().plan(system)
    first = calculation.single_point(system, FOLDER, keep_density=True)
    moved = system.at(system.positions * 0.9)
    second = calculation.single_point(moved, FOLDER, keep_density=True)
    assert second.scf_iterations < first.scf_iterations
    assert_belongs_to_its_geometry(second, system)
    monkeypatch.setenv("FAKE_VASP_EXPECT", json.dumps({"ENCUT": 400, "ISPIN": 2}))
    other = vasp_settings(incar={"ENCUT": 400}, spin=True).plan(system)
    other.single_point(moved, FOLDER, keep_density=True)
    assert [start["wavecar"] for start in starts(FOLDER)] == [False, False, True, False]
    assert [start["incar"].get("NBANDS") for start in starts(FOLDER)] == [None, 48, 48, None]
    assert (failures(first), failures(second)) == (["too_few_bands"], [])
    assert (FOLDER / "WAVECAR").exists()
    other.clean(FOLDER)
    assert not (FOLDER / "WAVECAR").exists()


def test_no_remedy_touches_the_hamiltonian():
    changed = {tag for f in recovery.FAILURES.values() for tags in f.remedies for tag in tags}
    assert changed <= STEERING | PARALLEL


def test_each_remedy_is_applied_and_recorded(monkeypatch):
    monkeypatch.setenv("FAKE_VASP", "edddav,bands,wavecar,memory,crash,stopcar")
    result = vasp_settings(single_point_nelm=500).plan(hydrogen()).single_point(hydrogen(), FOLDER)
    names = ["diagonalisation", "too_few_bands", "bad_restart", "out_of_memory", "killed"]
    assert failures(result) == [*names, "scf_stalled"]
    assert result.corrections[1]["remedy"] == "NBANDS=48"
    incar = starts(FOLDER)[-1]["incar"]
    assert (incar["LSCALAPACK"], incar["NBANDS"], incar["AMIX"]) == (False, 48, 0.1)
    assert incar["NELM"] == 500
    assert_belongs_to_its_geometry(result, hydrogen())


@pytest.mark.parametrize(
    ("mode", "failure", "transient", "tries", "words"),
    [
        ("scf", "scf_stalled", False, 4, "did not converge"),
        ("crash", "killed", True, 2, "SIGSEGV"),
        ("disk", "disk_full", True, 1, "No space left"),
        ("rspher", "projectors", False, 1, "LREAL"),
        ("smearing", "inputs_changed", False, 1, "SIGMA was 0.05, not 0.2"),
        ("mesh", "inputs_changed", False, 1, r"mesh was \(2, 1, 1\)"),
    ],
)
def test_what_cannot_be_mended_is_an_error_and_no_energy(
    monkeypatch, mode, failure, transient, tries, words
):
    monkeypatch.setenv("FAKE_VASP", f"{mode},...")
    with pytest.raises(DFTError, match=words) as caught:
        single_point(keep_density=True)
    assert (caught.value.failure, caught.value.transient) == (failure, transient)
    assert failures(caught.value) == [failure] * (tries - 1)
    assert len(starts(FOLDER)) == tries
    assert not (FOLDER / "WAVECAR").exists()


def test_inputs_that_cannot_be_written_are_a_transient_failure():
    (FOLDER / "INCAR").mkdir(parents=True)
    with pytest.raises(DFTError, match=r"could not be run: .*INCAR") as caught:
        single_point()
    assert (caught.value.failure, caught.value.transient) == ("not_run", True)


def test_a_crash_after_the_last_step_loses_only_the_density(monkeypatch, caplog):
    monkeypatch.setenv("FAKE_VASP", "late_crash")
    assert_belongs_to_its_geometry(single_point(keep_density=True), hydrogen())
    assert len(starts(FOLDER)) == 1
    assert not (FOLDER / "WAVECAR").exists()
    assert not caplog.text


def test_a_relaxation_never_starts_from_an_unconverged_energy_or_goes_on_with_many(monkeypatch):
    monkeypatch.setenv("FAKE_VASP", "first_scf,stall")
    monkeypatch.setattr(run, "MONITOR_SECONDS", 0.3)
    started = time.monotonic()
    result = relax(hydrogen())
    assert time.monotonic() - started < 50  # left alone, the stand-in waits for a minute
    assert failures(result) == ["scf_stalled"] * 2
    assert [start["incar"]["NSW"] for start in starts(FOLDER)] == [50, 50, 49]
    assert_started_at(result, hydrogen())
    assert_belongs_to_its_geometry(result, hydrogen())


def test_vasp_is_stopped_before_the_deadline_and_not_started_after_it(monkeypatch):
    monkeypatch.setenv("FAKE_VASP", "hang")
    # The clock starts at the first look, however slow this machine is.
    deadline = cache(lambda: time.monotonic() + recovery.WALL_TIME_MARGIN + 1)
    monkeypatch.setattr(recovery, "seconds_left", lambda: deadline() - time.monotonic())
    for message in ("ran out", "too little"):
        with pytest.raises(DFTError, match=message) as caught:
            relax(hydrogen())
        assert (caught.value.failure, caught.value.transient) == ("wall_time", True)
    monkeypatch.setattr(recovery, "seconds_left", lambda: None)
    monkeypatch.delenv("FAKE_VASP")
    assert max_force(relax(hydrogen()).forces, hydrogen().fixed) < 0.03


def test_a_killed_catflow_leaves_no_vasp_and_the_next_call_resumes():
    system = mixed()
    Path("system").write_bytes(pickle.dumps(system))
    script = (
        "import pickle, pathlib; from catflow.dft.vasp.settings import vasp_settings\n"
        "system = pickle.load(open('system', 'rb'))\n"
        f"vasp_settings().plan(system).relax(system, pathlib.Path('{FOLDER}'), 0.03, 5)"
    )
    environment = os.environ | {"FAKE_VASP": "hang", "TMPDIR": str(Path.cwd())}
    with subprocess.Popen([sys.executable, "-c", script], env=environment) as process:
        try:
            wait_for((FOLDER / "waiting").exists)
        finally:
            process.kill()
    killed = time.monotonic()
    wait_for(lambda: has_ended(starts(FOLDER)[0]["pid"]))
    assert time.monotonic() - killed < 30
    result = relax(system, max_steps=5)
    assert failures(result) == ["interrupted"]
    assert (starts(FOLDER)[1]["incar"]["NSW"], result.evaluations) == (3, 5)
    assert not starts(FOLDER)[1]["wavecar"]
    assert_started_at(result, system)
    assert_belongs_to_its_geometry(result, system)


def test_ranks_come_from_the_allocation(monkeypatch):
    launcher = Path("launch").absolute()
    launcher.write_text('#!/bin/sh\necho "$1 $OMP_NUM_THREADS" > launched; shift; exec "$@"\n')
    launcher.chmod(0o755)
    monkeypatch.setenv("CATFLOW_MPI_LAUNCHER", str(launcher))
    monkeypatch.setenv("CATFLOW_RANKS", "4")
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    monkeypatch.setenv("FAKE_VASP", "memory")
    assert vasp_settings().check(["Cu"]).endswith("on 4 ranks")
    single_point(mixed())
    assert (FOLDER / "launched").read_text() == "4 1\n"
    assert [start["incar"]["KPAR"] for start in starts(FOLDER)] == [4, 1]
    launcher.unlink()
    assert vasp_settings().check(["Cu"]).endswith("on 1 rank")


def test_the_stand_in_refuses_other_inputs_than_oc20s():
    system = hydrogen()
    with pytest.raises(DFTError, match="expects that ISMEAR is 1") as caught:
        vasp_settings(incar={"ISMEAR": 0}).plan(system).single_point(system, FOLDER)
    assert caught.value.failure == "bad_input"


def test_what_is_missing_is_reported_with_its_remedy(stand_in, monkeypatch, caplog):
    from pymatgen.core import SETTINGS

    settings = vasp_settings()
    assert settings.check(["Cu", "O"]) == f"{stand_in['CATFLOW_VASP']} on 1 rank"
    assert "does not know these as PBE_54 POTCARs: Cu, O" in caplog.text

    def refused(words, settings=settings, symbols=("Cu",)):
        with pytest.raises(InputError, match=words):
            settings.check(symbols)

    refused("no PBE_54 POTCAR for Fe, K_pv in .*POT_GGA_PAW_PBE_54", symbols=["K", "Cu", "Fe"])
    refused("'ENCUTT'; did you mean 'ENCUT'", vasp_settings(incar={"ENCUTT": 400}))
    refused("ISMEAR", replace(settings, incar=settings.incar | {"ISMEAR": "wide"}))
    Path(stand_in["PMG_VASP_PSP_DIR"], "POT_GGA_PAW_PBE_54", "POTCAR.Cu").write_text("")
    refused("POTCAR Cu in .* cannot be read")
    monkeypatch.delitem(SETTINGS, "PMG_VASP_PSP_DIR")
    refused("PMG_VASP_PSP_DIR is not set")
    monkeypatch.setenv("CATFLOW_VASP", "absent")
    refused("CATFLOW_VASP is 'absent'")
    monkeypatch.delenv("CATFLOW_VASP")
    monkeypatch.setenv("PATH", str(Path.cwd()))
    refused("put vasp_std on PATH, or set CATFLOW_VASP")
    monkeypatch.setitem(sys.modules, "atomate2", None)
    refused(r'pip install "\.\[vasp\]"')
