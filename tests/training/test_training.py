"""From labelled frames to a checkpoint."""

import json
import os
import socket
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest
from jobflow import run_locally
from support import CATFLOW, catflow_command

import catflow
from catflow.core.config import build
from catflow.core.locks import locked
from catflow.datasets.files import read_systems
from catflow.datasets.shards import write_shards
from catflow.potentials.checkpoint import load_potential
from catflow.training.recipe import TrainRecipe
from catflow.training.train import train

SIZE = {"latent": 16, "hidden": 16, "hidden_layers": 1, "layers": 1, "repeats": 2}
SCHEDULE = {
    "steps": 300,
    "batch_atoms": 32,
    "batches_per_step": 2,
    "learning_rate": 0.01,
    "warmup_steps": 5,
    "loss": "mae",
    "validate_every": 100,
}
SHORT = SCHEDULE | {"steps": 20, "learning_rate": 0.001}


def settings(data, **stages):
    return {"data": [data], "architecture": SIZE, **stages}


def trained(data, folder, **stages):
    return train(build(TrainRecipe, settings(data, **stages), "test"), Path(folder))


def command(data, **stages):
    Path("small.yaml").write_text(json.dumps(settings(data, **stages)))
    return ["train", "small.yaml", "-o", "model"]


def curves(folder):
    return np.genfromtxt(Path(folder, "curves.csv"), delimiter=",", names=True)


def assert_same_weights(first, second):
    pairs = zip(jax.tree.leaves(first.params), jax.tree.leaves(second.params), strict=True)
    assert max(np.abs(a - b).max() for a, b in pairs) < 1e-5


@pytest.fixture(scope="module")
def on_one_device(data, tmp_path_factory):
    return trained(data, tmp_path_factory.mktemp("one"), force_field=SHORT)["force_field"]


def test_examples_in_memory_give_the_same_weights(data, on_one_device, monkeypatch):
    monkeypatch.setattr("catflow.training.memory.WORTH_PROCESSES", 1)
    found = trained(data, "model", force_field=SHORT | {"in_memory": True})["force_field"]
    assert_same_weights(found, on_one_device)


def test_both_objectives_learn_and_a_finished_checkpoint_is_kept(data, cli):
    arguments = command(data, easy=SCHEDULE | {"noise": 0.1}, force_field=SCHEDULE)
    assert cli(*arguments)[0] == 0
    potential = load_potential("model")
    for checkpoint in potential.checkpoints:
        assert checkpoint.errors["force_mae"] < 0.9 * checkpoint.errors["force_mae_of_zero"]
        curve = curves(f"model/{checkpoint.objective}")
        assert curve["step"].tolist() == [100, 200, 300]
        assert curve["force_mae"].min() == pytest.approx(checkpoint.errors["force_mae"])
    assert "<svg" in Path("model/easy/curves.svg").read_text()
    assert potential.force_field.training["start"] == potential.easy.checksum
    with locked(Path("model/.lock")), pytest.raises(catflow.InputError, match="another training"):
        cli(*arguments)
    assert set(potential.force_field.trained_on) == {s.adslab_hash for s in read_systems([data])}
    assert cli(*arguments)[0] == 0
    with pytest.raises(catflow.InputError, match="holds a checkpoint of another recipe"):
        cli(*arguments, "--set", "easy.steps=7")
    assert load_potential("model").easy.checksum == potential.easy.checksum


def test_killed_training_ends_like_unbroken_training(data):
    unbroken = trained(data, "unbroken", force_field=SCHEDULE)["force_field"]
    arguments, folder = command(data, force_field=SCHEDULE), Path("model/force_field")
    with subprocess.Popen([CATFLOW, *arguments], stderr=subprocess.DEVNULL) as process:
        while not any(folder.glob("state-*.safetensors")) and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert not (folder / "model.json").exists()
    changed = catflow_command(*arguments, "--set=force_field.patience=3")
    assert "is an unfinished run of another recipe" in changed.stderr
    resumed = catflow_command(*arguments)
    assert "step 100:" not in resumed.stderr
    assert "step 300:" in resumed.stderr
    assert load_potential("model").force_field.checksum == unbroken.checksum
    assert (curves(folder) == curves("unbroken/force_field")).all()


def test_two_devices_train_like_one(data, on_one_device):
    done = catflow_command(*command(data, force_field=SHORT), JAX_NUM_CPU_DEVICES="2")
    assert "on 2 devices" in done.stderr
    assert_same_weights(load_potential("model").force_field, on_one_device)


def test_two_hosts_train_like_one(data, on_one_device):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    start = [CATFLOW, *command(data, force_field=SHORT), f"--coordinator={address}", "--hosts=2"]
    environment = os.environ | {"no_proxy": "127.0.0.1"}
    hosts = [subprocess.Popen([*start, f"--host={host}"], env=environment) for host in (0, 1)]
    try:
        assert [host.wait(180) for host in hosts] == [0, 0]
    finally:
        for host in hosts:
            host.kill()
    assert_same_weights(load_potential("model").force_field, on_one_device)


def test_mixed_precision_keeps_float32_weights_and_nearly_the_same_error(data, on_one_device):
    mixed = trained(data, "mixed", force_field=SHORT | {"precision": "bfloat16"})["force_field"]
    assert {leaf.dtype for leaf in jax.tree.leaves(mixed.params)} == {np.dtype("float32")}
    assert mixed.checksum != on_one_device.checksum
    assert mixed.errors["force_mae"] == pytest.approx(on_one_device.errors["force_mae"], rel=0.02)


def test_training_stops_when_validation_no_longer_improves(data):
    opposite = [replace(s, forces=-s.forces) for s in read_systems([f"{data}@:20"])]
    write_shards(opposite, "opposite")
    schedule = SCHEDULE | {"steps": 5000, "patience": 1, "validation": ["opposite"]}
    best = trained(data, "model", force_field=schedule)["force_field"]
    curve = curves("model/force_field")
    assert curve["step"][-1] < 5000
    assert best.errors["force_mae"] == pytest.approx(curve["force_mae"][-2])


def test_the_maker_trains_in_a_job(data, on_one_device):
    job = catflow.TrainMaker(recipe=settings(data, force_field=SHORT)).make("model")
    document = run_locally(job, ensure_success=True, log=False)[job.uuid][1].output
    assert document.checksums == {"force_field": on_one_device.checksum}
    assert load_potential(document.folder).checksums == document.checksums
    with pytest.raises(catflow.InputError, match="did you mean 'steps'"):
        catflow.TrainMaker.from_recipe("train_paper", {"easy.step": 5})


def test_the_options_replace_the_data_of_the_papers_recipe(data, cli):
    with pytest.raises(catflow.InputError, match="absent: no such file"):
        cli("train", "train_paper", "--potential=starter", "--dataset", data, "--validation=absent")


def test_only_what_selected_the_weights_counts_as_seen(data):
    schedule = SHORT | {"validation_size": 1}
    seen = trained(data, "model", force_field=schedule)["force_field"].trained_on
    assert len(seen) == len({s.adslab_hash for s in read_systems([data])}) - 2


def test_unlike_energies_are_not_learned_together(data):
    frames = read_systems([f"{data}@:40"])
    write_shards([replace(s, energy=replace(s.energy, settings="other")) for s in frames], "other")
    with pytest.raises(catflow.InputError, match="unlike energies cannot be learned together"):
        trained(data, "model", force_field=SCHEDULE | {"data": [data, "other"]})
