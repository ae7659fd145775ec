"""Campaigns with real pw.x and real mongod, on structures that take pw.x a second."""

import os
import subprocess
import time
from dataclasses import replace

import ase.io
import numpy as np
import pytest
from support import CATFLOW, CHEAP_QE, TINY, table_row, tiny_adslab, write_tiny_dataset

from catflow.campaigns import attempts, planner
from catflow.campaigns.campaign import register
from catflow.campaigns.collect import collect
from catflow.campaigns.drafts import draft_campaigns
from catflow.campaigns.engines.local import LocalEngine, run_job
from catflow.core.errors import InputError
from catflow.core.paths import home_dir
from catflow.dft.qe.calculation import Calculation
from catflow.flows.dft import SinglePointMaker
from catflow.flows.documents import DFTDoc, RelaxationDoc, SystemDoc
from catflow.flows.packing import unpack
from catflow.flows.pairing import compare
from catflow.potentials.checkpoint import load_potential
from catflow.structures.convert import from_atoms

RUN = ("run", *TINY)


def pw_runs():
    return len(list(home_dir().glob("runs/*/*/pw.out")))


def test_a_campaign_computes_each_key_once(store, cli):
    write_tiny_dataset(2)
    assert "1 relaxations and 2 DFT calculations" in cli(*RUN, "--sample=1", "--dry-run")[1]
    assert not store.campaign_names()
    assert cli(*RUN, "--name=$where", "--sample=1")[0] == 0
    assert (table_row(cli, "$where")["n"], pw_runs()) == (1, 2)

    for _ in range(2):  # the sample grows, and then there is nothing to do
        assert cli(*RUN, "--name=$where")[0] == 0
        assert (table_row(cli, "$where")["n"], pw_runs()) == (2, 4)
    member = store.members.find_one({"id": "s1"})
    energies = {
        role: store.results.find_one(key).get("energy") for role, key in member["keys"].items()
    }
    view = store.database["comparisons"].find_one({"campaign": "$where", "id": "s1"})
    assert view["delta_e"] == energies["predicted"] - energies["reference"] != 0
    assert (
        store.summaries.find_one("$where")["mean_delta_e"]
        == table_row(cli, "$where")["mean_delta_e"]
    )

    with pytest.raises(InputError, match="exists with other settings"):
        cli(*RUN, "--name=$where", "--set=relax.max_steps=0")
    with pytest.raises(InputError, match="can only grow, and this command leaves out its s1"):
        cli(*RUN, "--name=$where", "--id=s0")
    assert cli(*RUN, "--set=relax.max_steps=0")[0] == 0
    assert pw_runs() == 6  # the references are reused
    assert "2 of 2 structures finished" in cli("status", "relax_and_validate-tiny")[1]


def test_an_unconverged_scf_is_retried_then_counted_as_failed(store, cli):
    write_tiny_dataset(1)
    hopeless = (*RUN, "--name=c", "--set=qe.electron_maxstep=2", "--set=qe.conv_thr=1e-12")
    assert cli(*hopeless)[0] == 1
    found = table_row(cli, "c")
    assert (found["n"], found["n_failed"], found["mean_delta_e"]) == (0, 1, None)
    assert store.results.count_documents({"kind": "single_point"}) == 0
    attempt = store.attempts.find_one({"key": store.members.find_one()["keys"]["predicted"]})
    assert len(attempt["corrections"]) >= 2
    assert "1 failed in DFT at the ML minimum: the SCF" in cli("status")[1]
    jobs = store.outputs.count_documents({})
    assert cli(*hopeless)[0] == 1
    assert store.outputs.count_documents({}) == jobs


def test_a_crashing_job_fails_and_is_redone_on_request(store, cli, monkeypatch):
    write_tiny_dataset(1)
    with monkeypatch.context() as patch:
        patch.setattr(SinglePointMaker, "compute", lambda *_: 1 / 0)
        assert cli(*RUN)[0] == 1
    assert "ZeroDivisionError" in cli("status")[1]
    assert cli("advance")[0] == 1
    assert cli("advance", "--retry-failed")[0] == 0
    assert pw_runs() == 2


def test_defective_and_unreferenced_structures_are_counted_apart(store, cli):
    broken, bare = tiny_adslab("broken"), tiny_adslab("bare")
    broken.positions[1] = np.nan
    del bare.arrays["pos_relaxed"]
    ase.io.write("tiny.extxyz", [broken, bare])
    assert cli(*RUN, "--name=c")[0] == 1
    found = table_row(cli, "c")
    assert (found["n"], found["n_failed"], found["n_no_reference"], pw_runs()) == (0, 1, 1, 1)
    assert found["median_dft_fmax"] > 0
    assert "position of atom 1 is not finite" in cli("table", "--per-structure")[1]


def test_a_killed_run_goes_on_from_where_it_was(store, cli):
    write_tiny_dataset(2)
    process = subprocess.Popen([CATFLOW, *RUN, "--name=c"], stderr=subprocess.DEVNULL)
    while store.results.count_documents({"kind": "single_point"}) < 2:
        assert process.poll() is None
        time.sleep(0.02)
    process.kill()
    process.wait()
    assert attempts.running(store)
    before = list(store.results.find())
    assert cli(*RUN, "--name=c")[0] == 0
    assert table_row(cli, "c")["n"] == 2
    assert all(store.results.find_one(result["_id"]) == result for result in before)
    assert store.outputs.count_documents({"output.kind": "single_point"}) == 4
    assert store.outputs.count_documents({"name": "relax"}) == 1


def local(store):
    return LocalEngine(store, {}).address


def small_draft(potential="starter"):
    changes = {f"qe.{key}": value for key, value in CHEAP_QE.items()}
    changes |= {"dataset": "tiny.extxyz", "relax.max_steps": 1, "relax.potential": potential}
    return draft_campaigns("relax_and_validate", changes)[0]


def test_no_energy_is_paired_with_another_geometry(store, cli):
    write_tiny_dataset(1)
    draft = small_draft()
    register(store, draft, "c", local(store))
    member, keys = draft.members[0], draft.members[0].keys
    tasks = draft.maker.tasks([member], keys.values(), {})
    with attempts.claimed(store, "c", "flow", tasks, local(store)):
        batch, predicted, reference = (run_job(store, "c", task.job) for task in tasks)

    # Another run of the same relaxation ended elsewhere, and is stored first.
    elsewhere = from_atoms(tiny_adslab("s0", shift=-0.11))
    first = batch.relaxations[0].model_copy(
        update={"structure": SystemDoc.of(elsewhere), "geometry_hash": elsewhere.geometry_hash}
    )
    store.add_results([first.model_dump()])
    results = {"relaxation": first, "predicted": predicted, "reference": reference}
    assert "another geometry" in compare(unpack(member.structure), results).reason
    collect(store)
    assert store.results.find_one(keys["predicted"]) is None

    planner.run_to_end(store, ["c"])
    assert RelaxationDoc(**store.results.find_one(keys["relaxation"])) == first
    redone = DFTDoc(**store.results.find_one(keys["predicted"]))
    assert redone.geometry_hash == elsewhere.geometry_hash != predicted.geometry_hash
    assert table_row(cli, "c")["mean_delta_e"] == redone.energy - reference.energy


def test_keys_that_a_live_process_has_taken_on_are_left_alone(store):
    write_tiny_dataset(1)
    draft = small_draft()
    register(store, draft, "c", local(store))
    keys = draft.members[0].keys
    relaxation, predicted, reference = draft.maker.tasks([draft.members[0]], keys.values(), {})
    with attempts.claimed(store, "other", "1", [relaxation, reference], local(store)) as is_ours:
        assert is_ours
        with attempts.claimed(store, "third", "2", [predicted, reference], local(store)) as is_ours:
            assert not is_ours
        assert planner.advance(store, "c") == 1
        assert store.outputs.count_documents({}) == 0
        assert set(attempts.running(store)) == {keys["relaxation"], keys["reference"]}


def test_structures_that_the_potential_was_trained_on_are_left_out(tmp_path, caplog):
    seen, unseen = tiny_adslab("seen"), tiny_adslab("unseen")
    unseen.cell[0, 0] += 0.5
    ase.io.write("tiny.extxyz", [seen, unseen])
    checkpoint = load_potential().force_field
    checkpoint.trained_on.append(from_atoms(seen).adslab_hash)
    checkpoint.save(tmp_path / "model")
    (draft,) = draft_campaigns(
        "relax_and_validate", {"dataset": "tiny.extxyz", "relax.potential": "model"}
    )
    assert ([member.id for member in draft.members.values()], draft.left_out) == (
        ["unseen"],
        ["seen"],
    )
    assert "1 left out" in caplog.text


def test_a_campaign_whose_potential_was_replaced_does_not_go_on(store, tmp_path):
    write_tiny_dataset(1)
    checkpoint = load_potential().force_field
    checkpoint.save(tmp_path / "model")
    register(store, small_draft(potential="model"), "c", local(store))
    replace(checkpoint, element_energies={"H": 1.0}).save(tmp_path / "model")
    with pytest.raises(InputError, match="cannot go on"):
        planner.advance(store, "c")


def test_a_costly_plan_needs_confirmation(store, cli, monkeypatch):
    write_tiny_dataset(1)
    monkeypatch.setattr(Calculation, "core_hours", lambda *_: 600.0)
    with pytest.raises(InputError, match="confirm with --yes"):
        cli(*RUN)
    assert not store.campaign_names()


def test_a_missing_program_is_reported_before_any_work(store, cli, monkeypatch):
    write_tiny_dataset(1)
    monkeypatch.setenv("CATFLOW_PW_X", os.devnull)
    with pytest.raises(InputError, match="CATFLOW_PW_X"):
        cli(*RUN)
    assert (store.campaign_names(), store.outputs.count_documents({})) == ([], 0)
