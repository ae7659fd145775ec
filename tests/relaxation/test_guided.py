"""EMT stands in for DFT, except in the last test."""

from pathlib import Path

import numpy as np
import pytest
from ase.calculators.emt import EMT
from ase.optimize import BFGS
from support import CHEAP_QE, adslab, tiny_adslab

from catflow.core.errors import CatflowError
from catflow.dft.qe.settings import qe_settings
from catflow.potentials.backends import Answer, AseBackend
from catflow.potentials.loading import get_potential
from catflow.relaxation import guide
from catflow.relaxation.correction import Correction
from catflow.relaxation.guided import guided_relaxation
from catflow.relaxation.journal import Evaluation, Journal
from catflow.relaxation.pairs import Pairs
from catflow.relaxation.trust import FIRST_RADIUS, trust_region
from catflow.structures.convert import from_atoms, to_atoms
from catflow.structures.geometry import max_force

START = from_atoms(adslab("O", "Pt", "2x1", offset=(0.9, 0.3, 1.7)))
FMAX, JOURNAL = 0.03, Path("journal.json")


class Stretched(EMT):
    """A fair model of EMT: its bonds are 2 % longer, and its forces are too soft."""

    def get_forces(self, atoms=None):
        shrunk = atoms.copy()
        shrunk.set_cell(atoms.cell / 1.02, scale_atoms=True)
        return 0.8 * EMT().get_forces(shrunk)

    def get_potential_energy(self, atoms=None, **_):
        return 0.0


class Erratic(Stretched):
    def get_forces(self, atoms=None):
        return np.sin(40 * atoms.positions)


class Broken(Stretched):
    def get_forces(self, atoms=None):
        return np.full((len(atoms), 3), np.nan)


class DFT:
    """Counts its calls, and dies at the one that it is told to."""

    def __init__(self, dies_at=None, on_fixed=0.0):
        self.seen, self.dies_at, self.on_fixed = [], dies_at, on_fixed

    def __call__(self, system):
        if len(self.seen) == self.dies_at:
            raise KeyboardInterrupt
        self.seen.append(system.positions)
        (answer,) = AseBackend(EMT()).predict([system])
        return Answer(answer.energy, np.where(system.fixed[:, None], self.on_fixed, answer.forces))


def relax(dft, model=Stretched, start=START, limit=40, journal=JOURNAL):
    return guided_relaxation(start, get_potential(model()), dft, FMAX, limit, journal)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return relax(DFT(), journal=tmp_path_factory.mktemp("whole") / JOURNAL)


def test_it_needs_under_half_the_evaluations_of_bfgs_and_ends_as_low(whole):
    atoms = to_atoms(START)
    atoms.calc = EMT()
    optimiser = BFGS(atoms, logfile=None)
    optimiser.run(FMAX)
    assert whole.converged
    assert whole.evaluations <= optimiser.nsteps / 2
    assert whole.energy < atoms.get_potential_energy() + 0.005


def test_the_result_is_one_evaluation_and_fixed_atoms_keep_every_bit(whole):
    first, last = DFT()(START), DFT()(START.at(whole.positions))
    assert whole.energy == last.energy
    assert np.array_equal(whole.forces, last.forces)
    assert max_force(whole.forces, START.fixed) < FMAX
    assert whole.start_energy == first.energy
    assert whole.start_fmax == max_force(first.forces, START.fixed)
    assert np.array_equal(whole.positions[START.fixed], START.positions[START.fixed])


def test_nothing_is_learned_from_fixed_atoms(whole):
    assert np.array_equal(relax(DFT(on_fixed=5.0)).positions, whole.positions)


def test_a_start_below_the_threshold_takes_one_evaluation(whole):
    result = relax(DFT(), start=START.at(whole.positions))
    assert (result.converged, result.evaluations, result.energy) == (True, 1, whole.energy)


def test_a_killed_run_repeats_no_evaluation_and_ends_as_a_whole_one(whole):
    with pytest.raises(KeyboardInterrupt):
        relax(DFT(dies_at=2))
    result = relax(dft := DFT())
    assert len(dft.seen) + 2 == result.evaluations == whole.evaluations
    assert np.array_equal(result.positions, whole.positions)
    assert relax(DFT(dies_at=0)).energy == whole.energy


def test_a_journal_of_another_start_or_cut_short_is_not_trusted():
    relax(DFT(), limit=2)
    other = START.at(START.positions + 1e-3 * ~START.fixed[:, None])
    assert relax(DFT(), start=other, limit=1).start_energy == DFT()(other).energy
    JOURNAL.write_bytes(JOURNAL.read_bytes()[:-9])
    relax(dft := DFT(), start=other, limit=1)
    assert len(dft.seen) == 1


def test_out_of_evaluations_it_gives_the_lowest():
    result = relax(dft := DFT(), Erratic, limit=3)
    energies = [DFT()(START.at(positions)).energy for positions in dft.seen]
    assert (result.converged, result.evaluations, result.energy) == (False, 3, min(energies))


@pytest.mark.parametrize("model", [Erratic, Broken])
def test_quasi_newton_takes_over_from_a_useless_model(model, whole):
    result = relax(DFT(), model)
    assert result.converged
    assert result.energy == pytest.approx(whole.energy, abs=0.01)
    assert sum(e.misled for e in Journal(JOURNAL, START).evaluations) >= guide.STRIKES


def test_while_the_model_misleads_it_has_no_say_in_the_step():
    relax(DFT(), limit=3)
    trusted = Journal(JOURNAL, START).evaluations
    doubted = [evaluation._replace(misled=True) for evaluation in trusted]

    def step(model, history):
        return guide.Guide(START, get_potential(model()), FMAX).propose(history).system.positions

    assert np.array_equal(step(Stretched, doubted), step(Broken, trusted))
    assert not np.allclose(step(Stretched, doubted), step(Stretched, trusted), atol=1e-3)


def test_it_converges_when_only_the_nearest_evaluations_are_fitted(monkeypatch):
    monkeypatch.setattr(guide, "MAX_FITTED", 1)
    assert relax(DFT()).converged


def test_forces_that_are_not_finite_are_refused():
    with pytest.raises(CatflowError, match="not finite"):
        relax(lambda system: Answer(0.0, np.full((len(system), 3), np.nan)))
    assert not JOURNAL.exists()


def test_the_trust_region_follows_steps_downhill_and_shrinks_after_one_uphill():
    def at(x, energy):
        return Evaluation(np.array([[x, 0, 0]]), energy, np.array([[1.0, 0, 0]]))

    start, down, up = at(0, 0.0), at(FIRST_RADIUS, -0.1), at(FIRST_RADIUS + 0.2, 0.0)
    assert trust_region([start, down]).radius > FIRST_RADIUS
    centre, radius = trust_region([start, down, up])
    assert (centre.energy, radius) == (-0.1, pytest.approx(0.1))
    noisy = at(0.01, 0.005)  # the forces say that this short step went downhill
    assert trust_region([start, noisy]).centre is noisy


def test_the_correction_reproduces_the_forces_that_it_was_fitted_to():
    free, random = ~START.fixed, np.random.default_rng(0)
    moves = random.normal(0, 0.03, (3, len(START), 3)) * free[:, None]
    systems = [START.at(START.positions + move) for move in moves]
    true = [DFT()(system).forces[free].ravel() for system in systems]
    model = [Stretched().get_forces(to_atoms(system))[free].ravel() for system in systems]
    flat = [move[free].ravel() for move in moves]
    correction = Correction(Pairs(START), flat, model, true)
    assert np.abs(model[1] - true[1]).max() > 0.1
    assert correction(flat[1], model[1]) == pytest.approx(true[1], abs=0.005)


def test_the_starter_guides_pw_x_from_its_last_density():
    system = from_atoms(tiny_adslab("H2"))
    system = system.at([(0, 0, 1), (0, 0, 1.9)])
    calculation, folder = qe_settings(**CHEAP_QE).plan(system), Path("run")

    def evaluate(geometry):
        return calculation.single_point(geometry, folder, keep_density=True)

    result = guided_relaxation(system, get_potential(), evaluate, FMAX, 8, JOURNAL)
    assert result.converged
    assert result.energy < result.start_energy
    assert "The initial density is read from file" in (folder / "pw.out").read_text()
