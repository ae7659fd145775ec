import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import adslab, shared

from catflow.analysis import metrics
from catflow.datasets.files import read_systems
from catflow.structures.convert import from_atoms

SLAB = from_atoms(adslab())


def test_figures_worked_by_hand():
    labels = np.array([[1.0, 0, 0], [0, 2, 0], [0, 0, 3]])
    predicted = np.array([[2.0, 0, 0], [0, -1, 0], [0, 0, 0]])
    assert metrics.mean_absolute_error(predicted, labels) == pytest.approx(7 / 9)
    assert metrics.mean_cosine(predicted[:1], labels[:1]) == 1
    assert metrics.mean_cosine(predicted[1:], labels[1:]) == -0.5
    assert metrics.adwt(np.array([0.0, 0.2545, 0.6, np.inf])) == pytest.approx(1.5 / 4)


def test_the_unrelaxed_adwt_of_twenty_real_systems():
    systems = read_systems([shared("oc20/is2re_val_20.lmdb")])
    distances = np.array([metrics.mean_distance(s, s.reference) for s in systems])
    assert metrics.adwt(distances) == pytest.approx(0.227, abs=5e-4)


@given(st.integers(0, 2**16), st.floats(0, 1))
def test_the_distance_ignores_periodic_images_and_fixed_atoms(seed, length):
    rng = np.random.default_rng(seed)
    moves = rng.normal(size=(len(SLAB), 3))
    moves *= np.where(SLAB.fixed, 2, length)[:, None] / np.linalg.norm(moves, axis=1)[:, None]
    images = (rng.integers(-3, 4, moves.shape) * SLAB.pbc) @ SLAB.cell
    found = metrics.mean_distance(SLAB, SLAB.positions + moves + images)
    assert found == pytest.approx(length, abs=1e-9)


@given(st.lists(st.floats(0, 1), min_size=1), st.floats(0, 1))
def test_adwt_never_rises_with_distance(distances, extra):
    near = np.array(distances)
    assert 0 <= metrics.adwt(near + extra) <= metrics.adwt(near) <= 1


def test_a_flight_across_the_cell_is_a_blow_up():
    flown = SLAB.positions.copy()
    flown[-1] += 2 * SLAB.cell[0]
    assert metrics.has_blown_up(SLAB, flown, SLAB.positions)
    assert not metrics.has_blown_up(SLAB, SLAB.positions + 1, flown)
