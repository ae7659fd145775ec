"""Every failure is brought about in real pw.x."""

import re
import time
from pathlib import Path

import numpy as np
import pytest
from support import CHEAP_QE, tiny_adslab

from catflow.core import programs
from catflow.dft.interface import DFTError
from catflow.dft.qe.failures import FAILURES, PATIENCE, Outcome, diagnose, is_hopeless
from catflow.dft.qe.inputs import keywords
from catflow.dft.qe.settings import qe_settings
from catflow.structures.convert import from_atoms
from catflow.structures.geometry import max_force

H2 = from_atoms(tiny_adslab("H2"))
STRETCHED = from_atoms(tiny_adslab("H2", shift=0.2))
RUN = Path("run")
SCRATCH = "scratch/pwscf.save"
KILL, STOP = "kill -9 $!", "touch scratch/pwscf.EXIT"


def plan(**changes):
    return qe_settings(**CHEAP_QE | {"conv_thr": 1e-6} | changes).plan(H2)


def failures(outcome):
    return [correction["failure"] for correction in outcome.corrections]


def setting(namelist, assignments):
    """Shell code that overrides keywords of `pw.in`."""
    return f"sed -i '/&{namelist}/,/^\\//s|^/|{assignments}\\n/|' pw.in"


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CATFLOW_RANKS", "1")
        return plan().single_point(H2, tmp_path_factory.mktemp("undisturbed"))


@pytest.fixture
def sabotage(tmp_path, monkeypatch):
    """Put shell code in the place of pw.x's first runs. In it, `$PW` is the real command."""
    pw_x = programs.require("pw.x")
    for name, value in programs.environment(pw_x).items():
        monkeypatch.setenv(name, value)

    def install(code, runs=1):
        script, tally = tmp_path / "pw.sh", tmp_path / "tally"
        script.write_text(
            f'#!/bin/sh\nPW="{pw_x} $*"\necho >> {tally}\n'
            f"[ $(wc -l < {tally}) -gt {runs} ] && exec $PW\n{code}\n"
        )
        script.chmod(0o755)
        monkeypatch.setenv("CATFLOW_PW_X", str(script))

    return install


def after(pattern, count, action):
    """Shell code that runs pw.x, and acts once its log has `count` such lines."""
    is_early = f"kill -0 $! && [ $(grep -c '{pattern}' pw.out) -lt {count} ]"
    return f"$PW & while {is_early}; do sleep 0.01; done; {action}; wait $!"


FROM_EMPTY_FILE = "; ".join(
    [
        "true > scratch/pwscf.wfc1",
        setting("ELECTRONS", 'startingwfc="file"'),
        setting("CONTROL", 'disk_io="high"'),
        "$PW",
    ]
)
# Singular wavefunctions would not do: they corrupt pw.x's heap, and it may die before it complains.
ONE_CG_STEP = setting("ELECTRONS", 'diagonalization="cg", diago_cg_maxiter=1, diago_thr_init=1e-13')

SABOTAGES = {
    "disk_full": "ulimit -f 60; $PW",
    "out_of_memory": f"{setting('SYSTEM', 'nr1=200,nr2=200,nr3=16000')}; ulimit -v 3000000; $PW",
    "diagonalisation": f"{ONE_CG_STEP}; {setting('SYSTEM', 'nbnd=30')}; $PW",
    "scf_diverged": f"{setting('ELECTRONS', 'mixing_beta=30, electron_maxstep=2')}; $PW",
    "scf_stalled": f"{setting('ELECTRONS', 'electron_maxstep=2')}; $PW",
    "too_few_bands": f"{setting('SYSTEM', 'nbnd=1')}; $PW",
    "killed": after("Program PWSCF", 1, KILL),
    "cut_short": f"$PW | head -n 80; truncate -s 2000 {SCRATCH}/data-file-schema.xml",
}


@pytest.mark.parametrize("failure", SABOTAGES)
def test_a_failure_is_named_and_cured_and_the_energy_stays(failure, sabotage, undisturbed):
    sabotage(SABOTAGES[failure])
    result = plan().single_point(H2, RUN)
    assert failures(result) == [failure]
    assert result.energy == pytest.approx(undisturbed.energy, abs=1e-4)
    assert sorted(path.name for path in RUN.iterdir()) == ["pw.1.out", "pw.in", "pw.out", "pw.xml"]


def test_a_complaint_names_the_failure_even_if_pw_x_then_crashes():
    log = "Error in routine cdiaghg (14):\n S matrix not positive definite\nProgram received signal"
    assert diagnose(Outcome(134, log, None, False)).name == "diagonalisation"


def test_no_remedy_changes_the_hamiltonian():
    allowed = r"mixing_\w+|diago\w+|nbnd|disk_io|conv_thr|ion_dynamics"
    outcome = Outcome(0, "number of Kohn-Sham states= 8", None, False)
    remedies = [r for failure in FAILURES for r in failure.remedies(keywords(plan()), outcome)]
    changed = {key for remedy in remedies for key in remedy.changes}
    assert "nbnd" in changed
    assert not [key for key in changed if not re.fullmatch(allowed, key)]


def test_an_scf_of_two_iterations_is_retried_and_then_gives_no_energy():
    with pytest.raises(DFTError, match=r"did not converge.* after 3 remedies") as raised:
        plan(electron_maxstep=2, conv_thr=1e-14).single_point(H2, RUN)
    assert failures(raised.value) == ["scf_stalled"] * 3
    assert not raised.value.transient
    assert "JOB DONE" in (RUN / "pw.out").read_text()
    assert not (RUN / "scratch").exists()


def test_without_recovery_output_cut_short_fails_with_its_cause(sabotage):
    sabotage(SABOTAGES["cut_short"])
    with pytest.raises(DFTError, match="output is cut short") as raised:
        plan(recovery=False).single_point(H2, RUN)
    assert (raised.value.failure, raised.value.transient) == ("cut_short", True)
    assert not raised.value.corrections


def test_an_scf_that_gets_nowhere_is_stopped_early(sabotage):
    never = 'mixing_beta=1e-6, mixing_ndim=1, mixing_mode="plain", electron_maxstep=100000'
    sabotage(f"{setting('ELECTRONS', never)}; $PW")
    assert failures(plan().single_point(H2, RUN)) in (["scf_stalled"], ["scf_diverged"])
    assert "stopped by user request" in (RUN / "pw.1.out").read_text()


def test_an_scf_that_improves_while_it_is_being_stopped_has_still_stalled(sabotage):
    sabotage(f"{setting('ELECTRONS', 'conv_thr=1e-30')}; {after('iteration #', 2, STOP)}")
    assert failures(plan().single_point(H2, RUN)) == ["scf_stalled"]


def test_a_slow_scf_is_not_hopeless():
    assert not is_hopeless(0.95 ** np.arange(3 * PATIENCE))
    assert is_hopeless(0.99 ** np.arange(3 * PATIENCE))
    assert is_hopeless(np.array([1.0, np.inf]))


def test_the_complaint_of_pw_x_is_passed_on_and_not_retried():
    with pytest.raises(DFTError, match=r"pw\.x stopped in \w+: \w+") as raised:
        plan(ecutwfc=0.05).single_point(H2, RUN)
    assert (raised.value.failure, raised.value.corrections) == ("refused", [])


def test_a_kept_density_is_used_and_one_cut_short_is_not(undisturbed):
    calculation = plan(conv_thr=1e-2)
    first = calculation.single_point(H2, RUN, keep_density=True)
    assert first.forces == pytest.approx(undisturbed.forces, abs=1e-6)  # a step's SCF is tight
    again = calculation.single_point(H2, RUN, keep_density=True)
    assert again.scf_iterations < undisturbed.scf_iterations
    (density,) = (RUN / SCRATCH).glob("charge-density*")
    density.write_bytes(density.read_bytes()[:3000])
    result = calculation.single_point(H2, RUN, keep_density=True)
    assert result.corrections == [
        {"failure": "damaged_restart", "remedy": "restarted from scratch"}
    ]
    assert result.energy == pytest.approx(undisturbed.energy, abs=1e-6)


def test_a_davcio_error_restarts_from_scratch(sabotage):
    sabotage(FROM_EMPTY_FILE)
    result = plan().single_point(H2, RUN)
    assert "Error in routine davcio" in (RUN / "pw.1.out").read_text()
    assert result.corrections == [
        {"failure": "damaged_restart", "remedy": "restarted from scratch"}
    ]


def test_the_complaint_of_a_rank_that_does_not_print_is_found(sabotage):
    sabotage(f"{FROM_EMPTY_FILE} > /dev/null")
    with pytest.raises(DFTError, match="stopped in davcio: error reading"):
        plan(recovery=False).single_point(H2, RUN)


def test_at_the_wall_time_pw_x_stops_and_the_next_job_goes_on(monkeypatch, undisturbed):
    monkeypatch.setenv("CATFLOW_DEADLINE", str(int(time.time())))
    with pytest.raises(DFTError, match="ran out of time") as raised:
        plan().single_point(H2, RUN)
    assert (raised.value.failure, raised.value.transient) == ("wall_time", True)
    monkeypatch.delenv("CATFLOW_DEADLINE")
    result = plan().single_point(H2, RUN)
    assert failures(result) == ["wall_time"]
    assert result.energy == pytest.approx(undisturbed.energy, abs=1e-4)


def test_a_relaxation_pairs_its_geometry_with_its_energy_and_goes_on_from_there():
    calculation = plan()
    short = calculation.relax(STRETCHED, RUN, 0.03, max_steps=2)
    check = calculation.single_point(H2.at(short.positions), Path("check"))
    assert (short.evaluations, short.energy) == (2, pytest.approx(check.energy, abs=1e-4))
    assert short.forces[1] == pytest.approx(check.forces[1], abs=0.02)

    full = calculation.relax(STRETCHED, RUN, 0.03, max_steps=30)
    assert max_force(full.forces, H2.fixed) < 0.03 < 1 < full.start_fmax
    assert full.energy < short.energy < short.start_energy == full.start_energy
    assert np.array_equal(full.positions[0], STRETCHED.positions[0])

    again = calculation.relax(H2.at(full.positions), Path("again"), 0.05, max_steps=30)
    assert (again.evaluations, again.energy) == (1, pytest.approx(full.energy, abs=1e-4))


@pytest.mark.parametrize(
    ("failure", "code"),
    [
        ("killed", after("iteration #  1 ", 4, KILL)),
        ("bfgs_failed", f"{setting('IONS', 'trust_radius_min=0.45')}; $PW"),
    ],
    ids=["killed", "bfgs_failed"],
)
def test_a_relaxation_recovers_without_losing_its_steps(failure, code, sabotage):
    sabotage(code)
    result = plan().relax(STRETCHED, RUN, 0.03, max_steps=30)
    assert failures(result) == [failure]
    assert max_force(result.forces, H2.fixed) < 0.03
    assert result.evaluations > (RUN / "pw.out").read_text().count("\n!")
