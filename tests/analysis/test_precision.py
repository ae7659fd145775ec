"""A quick version of benchmarks/intervals.py, and the corners of the control variate."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catflow.analysis import intervals
from catflow.analysis.intervals import mean_interval, median_interval
from catflow.analysis.precision import estimate_mean, outliers, sample_needed
from catflow.core.errors import InputError

SIMULATION = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "intervals.py"))
SHAPES = SIMULATION["SHAPES"]


def correlated(correlation, structures=4000, seed=0):
    truth, noise = np.random.default_rng(seed).normal(0, 0.8, (2, structures))
    return truth, correlation * truth + np.sqrt(1 - correlation**2) * noise + 0.5


@pytest.mark.parametrize("shape", SHAPES)
def test_intervals_cover_95_percent(shape):
    assert 0.93 <= SIMULATION["fixed_size"](SHAPES[shape], 500, 1500) <= 0.97


def test_the_medians_interval_covers_95_percent():
    assert 0.93 <= SIMULATION["of_median"](SHAPES["log-normal"], 500, 1500) <= 0.97


@pytest.mark.parametrize("correlation", [None, 0.9])
def test_stopping_at_a_precision_keeps_the_coverage_despite_rare_outliers(correlation):
    draw = SHAPES["0.1 eV, 1 % outliers above"]
    assert 0.93 <= SIMULATION["to_precision"](draw, correlation, 1000, 4000).coverage <= 0.97


def test_a_good_model_saves_two_thirds_of_the_dft_and_a_useless_one_costs_nothing():
    plain, useless, good = (
        SIMULATION["to_precision"](SHAPES["normal"], correlation, 40).pairs
        for correlation in (None, 0.0, 0.9)
    )
    assert good <= plain / 3
    assert useless <= 1.05 * plain


def test_the_expansion_agrees_with_the_bootstrap(monkeypatch):
    values = np.random.default_rng(0).lognormal(size=intervals.RESAMPLE_BELOW)
    expanded = mean_interval(values)
    monkeypatch.setattr(intervals, "RESAMPLE_BELOW", len(values) + 1)
    assert mean_interval(values) == pytest.approx(expanded, abs=0.1 * expanded.half_width)
    assert expanded.high - expanded.mean > 1.1 * (expanded.mean - expanded.low)


def test_the_medians_interval_is_the_bootstraps():
    rng = np.random.default_rng(0)
    values = rng.normal(size=41)
    medians = np.median(rng.choice(values, (40_000, 41)), axis=1)
    assert median_interval(values) == tuple(np.quantile(medians, [0.025, 0.975]))


@pytest.mark.parametrize("useless", [np.nan, np.inf, 1.0])
def test_energies_that_say_nothing_leave_the_plain_mean(useless):
    truth, ml = correlated(0.9)[0][:400], np.full(4000, useless)
    assert estimate_mean(truth, ml[:400], ml) == estimate_mean(truth) == mean_interval(truth)


def test_gaps_and_blow_ups_in_the_models_energies_do_little_harm():
    truth, ml = correlated(0.9)
    ml[::20], ml[1001] = np.nan, -1e6
    estimate = estimate_mean(truth[:400], ml[:400], ml)
    assert estimate.low < truth.mean() < estimate.high
    assert estimate.half_width < 0.7 * estimate_mean(truth[:400]).half_width


@given(st.integers(0, 1000), st.floats(0.03, 0.05), st.integers(1, 4000))
def test_the_rounds_end_at_the_precision_or_at_the_cap(seed, precision, cap):
    truth, ml = correlated(0.7, seed=seed)
    n = 0
    while (wanted := sample_needed(truth[:n], ml[:n], ml, precision, cap)) > n:
        n = wanted
    assert n == cap or (n < cap and estimate_mean(truth[:n], ml[:n], ml).half_width <= precision)


@pytest.mark.parametrize("precision", [0, -1, np.nan])
def test_a_precision_must_be_positive(precision):
    with pytest.raises(InputError, match="above zero"):
        sample_needed([], None, None, precision)


def test_an_outlier_that_the_model_foresaw_does_not_widen_the_interval():
    truth, ml = correlated(0.95)
    truth[[3, 7]], ml[3] = (9, -7), 9
    assert [index for index, _ in outliers(truth[:400])] == [3, 7]
    assert [index for index, _ in outliers(truth[:400], ml[:400], ml)] == [7]
    assert outliers(truth[10:400]) == outliers([1.0] * 5) == []
