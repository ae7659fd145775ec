"""`catflow table` and `export`, and how stored results become comparisons."""

import csv
import json
from dataclasses import replace

import ase.io
import numpy as np
import pytest
from results import documents, example, simulated, store_campaign
from support import TINY, adslab, table_row, tiny_adslab

import catflow
from catflow.campaigns.studies.validation.summaries import store_summary
from catflow.core.errors import InputError
from catflow.flows.documents import Optimisation
from catflow.flows.pairing import compare
from catflow.structures.convert import from_atoms
from catflow.structures.geometry import rmsd

NAMES = ["<script>", "=1+1", "$where", "a_b&c"]


def test_a_real_campaign_is_exported_and_reported_under_any_names(store, cli, tmp_path):
    structures = [tiny_adslab(name, 0.05 * index) for index, name in enumerate(NAMES)]
    for atoms in structures[1:]:
        atoms.positions[1] = np.nan  # these fail, and cost no DFT
    ase.io.write("tiny.extxyz", structures)
    assert cli("run", *TINY, "--name==1+1")[0] == 1
    sheet, frames = cli("export", "-o", "out")[1].splitlines()

    with (tmp_path / sheet).open() as file:
        lines = list(csv.DictReader(file))
    assert [line["id"] for line in lines] == ["<script>", "'=1+1", "$where", "a_b&c"]
    assert [line["status"] for line in lines] == ["compared", "failed", "failed", "failed"]
    assert (lines[0]["campaign"], lines[0]["adsorbate"]) == ("'=1+1", "H")

    (atoms,) = catflow.read(frames)
    row, final = table_row(cli, "=1+1"), from_atoms(atoms, "x")
    assert atoms.info["id"] == "<script>"
    assert atoms.info["delta_e"] == float(lines[0]["delta_e"]) == row["mean_delta_e"]
    assert ase.io.read(frames).get_potential_energy() == float(lines[0]["dft_energy"])
    assert rmsd(final, final.reference) == pytest.approx(row["mean_rmsd"], abs=1e-6)
    assert final.fixed.tolist() == [True, False]
    assert min(row["mean_ml_seconds"], row["mean_dft_seconds"]) > 0
    assert (row["dft_convergence_rate"], row["device"]) == (1, "cpu")

    page = (tmp_path / cli("report")[1].strip()).read_text()
    checksum = store.results.find_one({"kind": "single_point"})["parameters"]["pseudopotentials"]
    assert checksum["H"] in page
    assert "is not finite" in page


def test_an_export_never_overwrites_a_data_set(store, cli):
    store_campaign(store, "mine", simulated(1), dataset="mine.extxyz")
    with pytest.raises(InputError, match="would be overwritten"):
        cli("export", "-o", ".")


def test_a_stored_summary_is_used_until_the_campaign_changes(store, cli):
    store_campaign(store, "c", simulated(5))
    fresh = table_row(cli, "c")
    store_summary(store, "c")
    assert table_row(cli, "c") == fresh
    store.summaries.update_one({"_id": "c"}, {"$set": {"mean_rmsd": 99}})
    assert table_row(cli, "c")["mean_rmsd"] == 99
    # This member is now joined anew, from its results.
    store.members.update_one({"id": "random0"}, {"$set": {"comparison.status": "failed"}})
    store.members.update_one({"id": "random0"}, {"$unset": {"keys.reference": ""}})
    row = table_row(cli, "c")
    assert (row["n"], row["n_no_reference"]) == (4, 1)
    assert row["mean_rmsd"] < 99


def test_the_recipe_chooses_the_published_figures(store, cli):
    for split in ("ood_ads", "data/ood_ads"):  # the second is a user's folder
        store_campaign(store, split, simulated(2), dataset=split, paper="mlff")
    rows = json.loads(cli("table", "--format=json")[1])
    assert [row["published_mean_delta_e"] for row in rows] == [-0.05, None]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a", "a", "--paired"], "two or more"),
        (["--by=element", "--per-structure"], "only one of"),
    ],
)
def test_options_that_make_no_sense_are_refused(cli, arguments, message):
    with pytest.raises(InputError, match=message):
        cli("table", *arguments)


def test_the_models_own_difference_is_optional():
    system = example()
    results = documents(system)
    at_reference = results["relaxation"].model_copy(update={"ml_energy": -10.25})
    assert compare(system, results | {"ml_reference": at_reference}).ml_delta_e == 0.25
    assert compare(system, results | {"ml_reference": None}).status == "pending"
    broken = at_reference.model_copy(update={"status": "failed"})
    without = compare(system, results | {"ml_reference": broken})
    assert (without.status, without.ml_delta_e) == ("compared", None)
    held = compare(system, {"relaxation": results["relaxation"], "ml_reference": at_reference})
    assert (held.status, held.ml_delta_e, held.delta_e) == ("not_validated", 0.25, None)


def test_after_a_continuation_the_figures_belong_to_its_end():
    system = from_atoms(adslab("CO"), "x")
    system = replace(system, reference=system.positions)
    results, apart = documents(system), system.positions.copy()
    apart[-1, 2] += 2
    assert compare(system, results).anomalies == []
    results["predicted"].optimisation = Optimisation(
        positions=apart.tolist(), evaluations=7, start_energy=-0.5, start_fmax=0.9
    )
    c = compare(system, results)
    assert (c.anomalies, c.dft_steps, c.energy_gained, c.dft_fmax) == (["dissociated"], 7, 0.5, 0.9)
    assert (c.adsorbate_rmsd, c.dft_seconds) == (pytest.approx(np.sqrt(2)), 200)
