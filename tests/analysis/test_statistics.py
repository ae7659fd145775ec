import csv
import json
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catflow.analysis.comparison import Comparison, energy_difference
from catflow.analysis.intervals import mean_interval
from catflow.analysis.paired import compare_campaigns
from catflow.analysis.rows import Row, verdict
from catflow.analysis.statistics import SHARES, summarise
from catflow.analysis.tables import breakdown_table, structure_table, summary_table
from catflow.core.errors import CatflowError
from catflow.structures.system import Energy


def pair(delta_e, **more):
    values = {"id": "x", "status": "compared", "rmsd": 0.1, "steps": 10, "dft_fmax": 0.2}
    return Comparison(delta_e=delta_e, **values | more)


def failure(in_dft, **more):
    relaxation = "converged" if in_dft else "failed"
    return Comparison(id="y", status="failed", reason="why", relaxation_status=relaxation, **more)


PAIRS = [
    pair(0.05, adsorbate="CO", elements=["Cu", "Pt"]),
    pair(0.3, adsorbate="CO", elements=["Pt"], steps=30, rmsd=0.4),
    pair(-2.0, adsorbate="H", elements=["Cu"], steps=20, anomalies=["dissociated"]),
    failure(in_dft=True, adsorbate="H", elements=["Pt"], steps=500),
    Comparison(id="z", status="pending"),
]


def table(name, style, comparisons=PAIRS, **about):
    return summary_table([Row(name, "oc20", summarise(comparisons), **about)], style, full=True)


def test_failures_are_counted_and_anomalies_set_apart():
    s = summarise(PAIRS)
    assert (s.n, s.n_failed, s.n_pending, s.median_steps) == (3, 1, 1, 20)
    assert (s.mean_delta_e, s.median_delta_e, s.mean_rmsd) == pytest.approx((-0.55, 0.05, 0.2))
    assert (s.share_lower, s.share_within, s.share_above) == (1 / 3,) * 3
    assert (s.anomaly_free.n, s.anomaly_free.mean_delta_e) == (2, pytest.approx(0.175))
    assert (s.dft_convergence_rate, s.anomalies["dissociated"]) == (0.75, 1)
    assert s.afbt == pytest.approx(0.2 / 0.39, abs=0.005)


def test_a_structure_counts_for_its_adsorbate_and_for_each_of_its_elements():
    rows = [Row("c", "oc20", summarise(PAIRS))]
    found = {
        line[by]: (line["n"], line["n_failed"], line["anomaly_free_n"])
        for by in ("adsorbate", "element")
        for line in json.loads(breakdown_table(rows, by, "json"))
    }
    assert found == {"CO": (2, 0, 2), "H": (1, 1, 0), "Cu": (2, 0, 1), "Pt": (2, 1, 2)}


def test_too_few_pairs_give_no_figure_or_a_rough_one():
    assert summarise([]).mean_delta_e is None
    assert summarise([pair(0.2)]).ci_low is None
    for n in (29, 30):
        pairs = [pair(value) for value in np.linspace(0, 1, n)]
        assert json.loads(table("c", "json", pairs))[0]["rough"] == (n < 30)
        assert ("(rough)" in table("c", "latex", pairs)) == (n < 30)


@pytest.mark.parametrize("n", [200, 500])
def test_the_interval_matches_normal_theory(n):
    values = np.random.default_rng(0).normal(1, 2, n)
    half_width = 1.96 * values.std() / np.sqrt(n)
    assert mean_interval(values)[1:] == pytest.approx(
        (values.mean() - half_width, values.mean() + half_width), abs=0.01
    )


@given(st.lists(st.integers(-3000, 3000), min_size=2, max_size=12))
def test_order_changes_nothing_and_the_intervals_hold_their_figures(millivolts):
    pairs = [pair(value / 1000) for value in millivolts]
    s = summarise(pairs, by=())
    assert s == summarise(pairs[::-1], by=())
    assert s.ci_low - 1e-12 <= s.mean_delta_e <= s.ci_high + 1e-12
    assert s.median_ci_low <= s.median_delta_e <= s.median_ci_high


@given(st.lists(st.sampled_from([-1, 0, 1]), min_size=1, max_size=5), st.lists(st.booleans()))
def test_the_bounds_are_what_the_failed_pairs_could_have_made_of_each_share(values, failures):
    pairs = list(map(pair, values))
    bounds = summarise([*pairs, *map(failure, failures)], by=()).share_bounds
    outcomes = [summarise(pairs + [pair(value)] * len(failures), by=()) for value in (-1, 0, 1)]
    for name in SHARES:
        shares = [getattr(outcome, f"share_{name}") for outcome in outcomes]
        assert bounds[name] == pytest.approx((min(shares), max(shares)))


def test_a_sampled_campaign_uses_the_control_variate_and_says_so():
    truth, noise = np.random.default_rng(0).normal(0, [[0.8], [0.1]], (2, 1000))
    truth[0], noise[0] = 5, -5
    ml = [{"id": f"s{i}", "ml_delta_e": value} for i, value in enumerate(truth + noise)]
    pairs = [pair(value, **own) for value, own in zip(truth[:100], ml, strict=False)]
    sampled = pairs + [Comparison(status="not_validated", **own) for own in ml[100:]]
    plain, s = summarise(pairs, by=()), summarise([*sampled, *[failure(False)] * 250], by=())
    assert (plain.control_variate, s.control_variate, s.n_not_validated) == (False, True, 900)
    assert s.ci_high - s.ci_low < plain.ci_high - plain.ci_low
    assert np.diff(s.share_bounds["above"]) == pytest.approx(250 / 1250)
    text = table("c", "text", sampled, precision=0.05)
    assert "control variate" in text
    assert "falls short of the precision" in text
    assert "widen the interval: s0 (+5.00 eV" in text


def test_a_campaign_without_references_shows_what_dft_found():
    bare = [pair(None, status="no_reference", rmsd=None, dft_steps=7, energy_gained=0.25)]
    header, _, line, *_ = table("c", "text", bare).splitlines()
    assert "ΔE" not in header
    assert header.split()[-4:] == ["DFT", "steps", "gained", "(eV)"]
    assert line.split()[-3:] == ["0.20", "7", "0.250"]


@pytest.mark.parametrize(("shift", "word"), [(-1, "lower in"), (0, "not signif"), (1, "higher in")])
def test_the_verdict_follows_the_interval(shift, word):
    pairs = [pair(value + shift) for value in (-0.1, 0, 0.1)]
    assert word in verdict(Row("c", "oc20", summarise(pairs, by=())))


def test_published_figures_stand_beside_ours_only_for_their_split():
    assert "-0.270 to -0.250" in table("c", "text", dataset="ood_both", paper="two_stage")
    assert "46.5" in table("c", "md", dataset="id", paper="runtime_gpu").partition("\n\n")[0]
    assert "published" not in table("c", "text", dataset="id", paper="vasp_hybrid")


def test_campaigns_are_paired_by_structure_and_only_like_energies_are_subtracted():
    def member(name, energy, delta_e, settings="qe", start="same"):
        return pair(delta_e, id=name, dft_energy=energy, hamiltonian=settings, start_hash=start)

    baseline = [member(name, -10, 0.5) for name in "abcde"]
    other = [
        member("b", -900, 0.25, settings="vasp"),
        member("a", -10.75, None),
        member("c", -50, 0, start="another structure of that name"),
        member("d", -900, None, settings="vasp"),
    ]
    paired = compare_campaigns(baseline, other)
    assert (paired.n, paired.mean_delta_e, paired.n_unlike, paired.n_unmatched) == (2, -0.5, 1, 4)
    assert compare_campaigns(other, baseline).mean_delta_e == 0.5


@pytest.mark.parametrize("other", [Energy(1, "adsorption", "a"), Energy(1, "total", "b")])
def test_unlike_energies_are_never_subtracted(other):
    assert energy_difference(Energy(3, "total", "a"), Energy(1, "total", "a")) == 2
    with pytest.raises(CatflowError):
        energy_difference(Energy(3, "total", "a"), other)


def test_names_stay_text_in_every_format():
    (row,) = csv.DictReader(table("=1+1", "csv").splitlines())
    assert (row["campaign"], float(row["mean_delta_e"])) == ("'=1+1", pytest.approx(-0.55))
    assert "'@SUM(A1)" in structure_table({"c": [pair(0, id="@SUM(A1)")]}, "csv")
    assert json.loads(table("=1+1", "json"))[0]["campaign"] == "=1+1"
    assert r"\<script\>\|" in table("<script>|", "md")
    assert r"a\_b\&c" in table("a_b&c", "latex")
    assert r"{[}\$where" in table("[$where", "latex")
    assert table("a_b&c", "latex").isascii()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="there is no pdflatex on PATH")
def test_latex_compiles_whatever_the_names(tmp_path):
    names = ["<script>", "=1+1", "$where", "a_b&c", "[1]", "*|%#^~{", "a\n\\stop"]
    summary = summarise(PAIRS)
    body = summary_table([Row(name, "oc20", summary, name) for name in names], "latex", full=True)
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "t.tex").write_text(f"{start}\n{body}\n\\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "t.tex"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stdout


def test_the_text_table_says_what_it_leaves_out():
    text = table("c", "text")
    assert "c: 1 not finished yet" in text
    assert "anywhere from 50.0% to 75.0%" in text
    assert "fewer than 30 pairs is rough" in text
