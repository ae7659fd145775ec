import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catflow.campaigns.drafts import variants
from catflow.campaigns.studies.validation.recipe import load_recipe
from catflow.core.config import read_yaml
from catflow.core.errors import InputError
from catflow.core.paths import bundled, home_dir
from catflow.experiments.bond_lengths import bond_length

EMT = "--potential=ase.calculators.emt:EMT"
LENGTHS = np.linspace(1, 2, 11)


def records(name):
    assert (home_dir() / f"reports/{name}.pdf").read_bytes().startswith(b"%PDF")
    return list(csv.DictReader((home_dir() / f"reports/{name}.csv").read_text().splitlines()))


@given(st.floats(1.06, 1.94), st.floats(0.1, 50), st.floats(-5000, 0))
def test_the_minimum_of_a_parabola_is_found_between_the_points(length, stiffness, offset):
    energies = stiffness * (LENGTHS - length) ** 2 + offset
    assert bond_length(LENGTHS, energies) == pytest.approx(length, abs=1e-6)


def test_a_scan_without_a_minimum_gives_no_length():
    for energies in (LENGTHS, -LENGTHS, np.full(11, np.nan)):
        assert np.isnan(bond_length(LENGTHS, energies))


def test_the_bond_scan_finds_nitrogens_length_and_computes_it_once(cli):
    cheap = ["pairs=[N-N]", "points=5", "box=4.5", "qe.ecutwfc=25", "qe.ecutrho=150"]
    command = ("run", "paper_bond_lengths", EMT, *(f"--set={change}" for change in cheap))
    code, table = cli(*command)
    (line,) = (line for line in table.splitlines() if "N-N" in line)
    assert (code, float(line.split()[2])) == (0, pytest.approx(1.11, abs=0.1))
    assert len(records("paper_bond_lengths")) == 5
    for log in home_dir().rglob("pw.out"):
        log.unlink()
    assert cli(*command)[1] == table
    assert not list(home_dir().rglob("pw.out"))
    with pytest.raises(InputError, match="unknown element 'Xx'"):
        cli("run", "paper_bond_lengths", "--set=pairs=[H-Xx]")


def test_each_size_is_timed(cli):
    assert cli("run", "paper_system_size", EMT, "--set=atoms=[4, 24]", "--name=sizes")[0] == 0
    assert "mathdefault" not in (home_dir() / "reports/sizes.svg").read_text()
    assert [(row["atoms"], float(row["milliseconds"]) > 0) for row in records("sizes")] == [
        ("4", True),
        ("24", True),
    ]


def test_every_campaign_of_the_paper_loads():
    paths = [p for p in bundled("workflows").glob("paper_*") if "experiment" not in read_yaml(p)]
    recipes = [load_recipe(p.stem, own) for p in paths for own in variants(p.stem, {}).values()]
    assert len(recipes) == 11
    assert all(recipe.relax.protocol.startswith("paper_") for recipe in recipes)
