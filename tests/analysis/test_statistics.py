import csv
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catflow.analysis.comparison import Comparison, energy_difference
from catflow.analysis.intervals import mean_interval
from catflow.analysis.statistics import summarise
from catflow.analysis.tables import Row, structure_table, summary_table
from catflow.core.errors import CatflowError
from catflow.structures.system import Energy


def pair(delta_e, **more):
    values = {"id": "x", "status": "compared", "rmsd": 0.1, "steps": 10, "dft_fmax": 0.2}
    return Comparison(delta_e=delta_e, **values | more)


PAIRS = [
    pair(0.05),
    pair(0.3, steps=30, rmsd=0.4),
    pair(-2.0, steps=20, anomalies=["dissociated"]),
    Comparison(id="y", status="failed", reason="no SCF", steps=500),
    Comparison(id="z", status="pending"),
]


def test_failures_are_counted_and_anomalies_set_apart():
    summary = summarise(PAIRS)
    assert (summary.n, summary.n_failed, summary.n_pending, summary.median_steps) == (3, 1, 1, 20)
    assert (
        summary.mean_delta_e,
        summary.share_within_or_lower,
        summary.mean_rmsd,
    ) == pytest.approx((-0.55, 2 / 3, 0.2))
    assert (summary.anomaly_free.n, summary.anomaly_free.mean_delta_e) == (2, pytest.approx(0.175))


def test_too_few_pairs_give_no_figure():
    assert summarise([]).mean_delta_e is None
    assert summarise([pair(0.2)]).ci_low is None


def test_the_interval_matches_normal_theory():
    values = np.random.default_rng(0).normal(1, 2, 500)
    half_width = 1.96 * values.std() / np.sqrt(500)
    assert mean_interval(values)[1:] == pytest.approx(
        (values.mean() - half_width, values.mean() + half_width), abs=0.01
    )


@given(st.lists(st.integers(-3000, 3000), min_size=2, max_size=12))
def test_order_changes_nothing_and_the_interval_holds_the_mean(millivolts):
    pairs = [pair(value / 1000) for value in millivolts]
    summary = summarise(pairs)
    assert summary == summarise(pairs[::-1])
    assert summary.ci_low - 1e-12 <= summary.mean_delta_e <= summary.ci_high + 1e-12


@pytest.mark.parametrize("other", [Energy(1, "adsorption", "a"), Energy(1, "total", "b")])
def test_unlike_energies_are_never_subtracted(other):
    assert energy_difference(Energy(3, "total", "a"), Energy(1, "total", "a")) == 2
    with pytest.raises(CatflowError):
        energy_difference(Energy(3, "total", "a"), other)


def table(name, style):
    return summary_table([Row(name, "oc20", summarise(PAIRS))], style)


def test_names_stay_text_in_every_format():
    (row,) = csv.DictReader(table("=1+1", "csv").splitlines())
    assert (row["campaign"], float(row["mean_delta_e"])) == ("'=1+1", pytest.approx(-0.55))
    assert "'@SUM(A1)" in structure_table({"c": [pair(0, id="@SUM(A1)")]}, "csv")
    assert json.loads(table("=1+1", "json"))[0]["campaign"] == "=1+1"
    assert r"\<script\>\|" in table("<script>|", "md")
    assert r"a\_b\&c" in table("a_b&c", "latex")
    assert table("a_b&c", "latex").isascii()


def test_the_text_table_says_what_it_leaves_out():
    text = table("c", "text")
    assert "c: 1 not finished yet" in text
    assert "fewer than 30 pairs is rough" in text
