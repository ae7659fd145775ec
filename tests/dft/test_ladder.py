"""The SCF strategies, with real PySCF on tiny molecules."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catflow.dft.molecular import ladder as ladder_module
from catflow.dft.molecular import strategies
from catflow.dft.molecular.calculation import Calculation
from catflow.dft.molecular.ladder import climb
from catflow.dft.molecular.minimiser import Minimiser
from catflow.dft.molecular.problem import spin_squared
from catflow.dft.molecular.settings import TOLERANCES, MolecularSettings
from catflow.dft.molecular.strategies import Direct, ladder, parabola_minimum
from catflow.structures.species import Species

SMALL = MolecularSettings("6-31g", grid=0, exact=True)
AMINO = Species("NH2", ["N", "H", "H"], [[0, 0, 0.1], [0, 0.8, -0.5], [0, -0.8, -0.5]], unpaired=1)
TIGHT, RUNGS = TOLERANCES["libxc"], ladder("damped") | {"L-BFGS": Minimiser()}


@pytest.fixture(scope="module")
def problem():
    return Calculation(AMINO, SMALL).problem("HF", restricted=False)


def trace(problem, strategy, cycles=4):
    return [p.energy for p in islice(strategy.points(problem, problem.guess(), 0, None), cycles)]


@pytest.mark.parametrize("name", [*"ABC", "L-BFGS"])
def test_each_strategy_finds_pyscfs_own_solution(problem, tmp_path, name):
    found = climb(problem, problem.guess(), {name: RUNGS[name]}, TIGHT, tmp_path / "c.npz")
    theirs = problem.mf.mol.UHF().run(conv_tol=1e-11)
    assert found.strategy == name
    assert found.energy == pytest.approx(theirs.e_tot, abs=1e-6)
    assert spin_squared(found.orbitals) == pytest.approx(theirs.spin_square()[0], abs=1e-3)


@pytest.mark.parametrize("line_search_from", [0, 50])
def test_strategy_d_finds_the_restricted_open_shell_minimum(
    problem, tmp_path, monkeypatch, line_search_from
):
    monkeypatch.setattr(strategies, "LINE_SEARCH_FROM", line_search_from)
    found = climb(problem, problem.guess(), {"D": Direct()}, TIGHT, tmp_path / "c.npz")
    assert found.strategy == "D"
    assert found.energy == pytest.approx(problem.mf.mol.ROHF().kernel(), abs=1e-6)
    assert spin_squared(found.orbitals) == pytest.approx(0.75)


def test_the_gradient_is_pyscfs(problem):
    point = next(RUNGS["A"].points(problem, start := problem.guess(), 0, None))
    whole = [problem.basis @ np.linalg.qr(own, "complete")[0] for own in start]
    filled = [np.arange(len(own)) < own.shape[1] for own in start]
    theirs = problem.mf.get_grad(np.array(whole), np.array(filled, float))
    assert point.gradient == pytest.approx(np.linalg.norm(theirs))


def test_b_and_c_damp_unless_the_papers_settings_are_asked_for(problem):
    literal = ladder("paper")
    assert trace(problem, literal["B"]) == pytest.approx(trace(problem, literal["C"]), abs=1e-10)
    ends = [trace(problem, strategy)[-1] for strategy in (literal["B"], RUNGS["B"], RUNGS["C"])]
    assert ends[0] < ends[1] - 1e-5 < ends[2] - 2e-5


def test_every_rung_starts_afresh_and_a_small_change_alone_is_no_convergence(problem, tmp_path):
    rungs = {name: replace(strategy, max_cycles=3) for name, strategy in RUNGS.items()}
    found = climb(problem, problem.guess(), rungs, (1.0, 1e-9), tmp_path / "c.npz")
    assert found.strategy is None
    assert [len(own) for own in found.energies.values()] == [4] * 5
    assert found.energies["A"][0] == pytest.approx(found.energies["C"][0], abs=1e-10)


@pytest.mark.parametrize("second", "AD")
def test_a_killed_ladder_goes_on_where_it_was(problem, tmp_path, monkeypatch, second):
    rungs = {"C": replace(RUNGS["C"], max_cycles=2), second: RUNGS[second]}
    start, evaluate, calls = problem.guess(), problem.evaluate, []
    whole = climb(problem, start, rungs, TIGHT, tmp_path / "whole.npz")

    def killed_once(orbitals):
        calls.append(1)
        if len(calls) == 8:
            raise KeyboardInterrupt
        return evaluate(orbitals)

    monkeypatch.setattr(problem, "evaluate", killed_once)
    monkeypatch.setattr(ladder_module, "SAVE_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        climb(problem, start, rungs, TIGHT, tmp_path / "c.npz")
    resumed = climb(problem, start, rungs, TIGHT, tmp_path / "c.npz")
    assert resumed.energies[second] == pytest.approx(whole.energies[second], abs=1e-8)
    assert len(calls) == sum(map(len, whole.energies.values())) + 2
    (tmp_path / "c.npz").write_bytes((tmp_path / "c.npz").read_bytes()[:500])
    assert climb(problem, start, rungs, TIGHT, tmp_path / "c.npz").strategy == second


@pytest.mark.parametrize(("length", "instabilities"), [(0.74, 0), (2.5, 1)])
def test_a_stretched_bond_is_followed_to_its_broken_symmetry(tmp_path, length, instabilities):
    hydrogen = Species("H2", ["H", "H"], [[0, 0, 0], [0, 0, length]])
    calculation = Calculation(hydrogen, replace(SMALL, exact=False))
    climbs, followed, is_stable = calculation.baseline("B3LYP", tmp_path)
    assert (followed, is_stable) == (instabilities, True)
    assert round(spin_squared(climbs[-1].orbitals)) == instabilities
    mf = calculation.mol.UKS(xc="b3lypg").density_fit("def2-universal-jkfit")
    mf.grids.level = 0
    density = calculation.problem("B3LYP", False).density([climbs[-1].orbitals[i] for i in (0, -1)])
    assert mf.kernel(density) == pytest.approx(climbs[-1].energy, abs=1e-7)
    assert mf.stability(return_status=True)[2]


@given(st.floats(-10, 10), st.floats(0.01, 10))
def test_the_line_search_finds_the_vertex_within_three_steps(vertex, curvature):
    energies = [curvature * (step - vertex) ** 2 for step in range(3)]
    assert parabola_minimum(*energies) == pytest.approx(np.clip(vertex, -3, 3), abs=1e-6)
