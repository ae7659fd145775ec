"""From generated data to a checkpoint, with ASE's EMT as a quick teacher."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import SHARED, adslab, shared

import catflow
from catflow.core.config import build, read_recipe
from catflow.datasets.files import read_systems
from catflow.datasets.mini import ENTRIES
from catflow.potentials.checkpoint import load_potential
from catflow.structures.convert import from_atoms
from catflow.training import loop, objectives
from catflow.training.generate import GenerateRecipe, generate
from catflow.training.recipe import Schedule, TrainRecipe
from catflow.training.sampling import Chemistry, draw_surface
from catflow.training.train import train

EMT = GenerateRecipe(
    teacher="ase.calculators.emt.EMT",
    extra_frames=4,
    chemistry=Chemistry(hosts=["Pt"], facets=["100"], surface_cells=["1x1"], adsorbates=["C"]),
)
SCHEDULE = {
    "steps": 600,
    "batch_atoms": 32,
    "learning_rate": 0.01,
    "warmup_steps": 5,
    "validate_every": 200,
}
SIZE = {"latent": 16, "hidden": 16, "hidden_layers": 1, "layers": 1, "repeats": 2}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    generate(EMT, folder, range(24))
    return str(folder)


def recipe(data, **stages):
    return build(TrainRecipe, {"data": [data], "architecture": SIZE, **stages}, "test")


def test_generation_is_repeatable_and_keeps_what_exists(data, tmp_path):
    (path,) = generate(EMT, tmp_path, range(3, 4))
    assert path.read_text() == (Path(data) / path.name).read_text()
    written = path.stat().st_mtime_ns
    assert len(generate(EMT, tmp_path, range(2, 4))) == 2
    assert path.stat().st_mtime_ns == written
    with pytest.raises(catflow.InputError, match="another recipe"):
        generate(replace(EMT, fmax=0.5), tmp_path, range(2, 4))


def test_mini_and_the_tuning_set_stay_out_of_the_starters_data():
    training, tuning = (
        build(GenerateRecipe, read_recipe(f"generate_{name}", {}), name).chemistry
        for name in ("starter", "tuning")
    )
    rng = np.random.default_rng(0)
    drawn = {draw_surface(training, rng)[0].info["combination"] for _ in range(400)}
    mini = {entry.combination for entry in ENTRIES}
    assert len(drawn) > 80
    assert not drawn & (mini | set(tuning.only))
    assert not any(tuning.allows(name) for name in mini)


def test_the_easy_force_leads_to_the_wrapped_reference():
    atoms = adslab()
    relaxed = atoms.positions + np.array([0.2, 0, -0.1]) * (atoms.get_tags() > 0)[:, None]
    atoms.new_array("pos_relaxed", relaxed - atoms.cell[0])
    start = objectives.example("easy", from_atoms(atoms), 6.0, {})
    noisy = objectives.towards_minimum(start, Schedule(), np.random.default_rng(0))
    assert start.forces == pytest.approx(relaxed - atoms.positions)
    assert noisy.structure.positions + noisy.forces == pytest.approx(
        start.structure.positions + start.forces
    )
    assert not noisy.forces[~start.structure.free].any()
    assert noisy.energy == pytest.approx(0.5 * (noisy.forces**2).sum())


def test_both_objectives_learn_and_a_finished_checkpoint_is_kept(data, cli):
    stages = {"easy": SCHEDULE | {"noise": 0.1}, "force_field": SCHEDULE | {"loss": "mae"}}
    Path("small.yaml").write_text(json.dumps({"architecture": SIZE, **stages}))
    command = ("train", "small.yaml", "--dataset", data, "-o", "model")
    assert cli(*command)[0] == 0
    potential = load_potential("model")
    for checkpoint in potential.checkpoints:
        assert checkpoint.errors["force_mae"] < 0.9 * checkpoint.errors["force_mae_of_zero"]
    assert set(potential.force_field.trained_on) == {s.adslab_hash for s in read_systems([data])}
    assert cli(*command)[0] == 0
    with pytest.raises(catflow.InputError, match="holds a checkpoint of another recipe"):
        cli(*command, "--set", "easy.steps=7")
    assert load_potential("model").easy.checksum == potential.easy.checksum


def test_interrupted_training_ends_like_unbroken_training(data, tmp_path, monkeypatch):
    settings, save = recipe(data, force_field=SCHEDULE), loop._save
    saved_steps = []

    def save_and_stop_once(state, path):
        save(state, path)
        saved_steps.append(int(state.step))
        if len(saved_steps) == 1:
            raise KeyboardInterrupt

    unbroken = train(settings, tmp_path / "unbroken")
    monkeypatch.setattr(loop, "_save", save_and_stop_once)
    with pytest.raises(KeyboardInterrupt):
        train(settings, tmp_path / "broken")
    resumed = train(settings, tmp_path / "broken")
    assert saved_steps == [200, 400, 600]
    assert resumed["force_field"].checksum == unbroken["force_field"].checksum


def test_unlike_energies_are_not_learned_together(data, tmp_path):
    other = tmp_path / "other.extxyz"
    other.write_text(min(Path(data).glob("*.extxyz")).read_text().replace("emt.EMT", "other"))
    settings = build(TrainRecipe, {"data": [data, str(other)], "force_field": SCHEDULE}, "test")
    with pytest.raises(catflow.InputError, match="unlike energies cannot be learned together"):
        train(settings, tmp_path / "model")


def test_the_teacher_agrees_with_its_own_calculator(monkeypatch):
    weights = shared("nequix/nequix-omat-1.nqx")
    nequix = pytest.importorskip("nequix.calculator", reason="`make teacher` installs nequix")
    from catflow.potentials.teacher import NEQUIX, load_teacher

    monkeypatch.setenv("CATFLOW_DATA", str(SHARED))
    atoms, shrunk = adslab("O", cell="1x1"), adslab("O", cell="1x1")
    shrunk.cell, shrunk.positions = atoms.cell[:] / 1.01, atoms.positions / 1.01
    ours = load_teacher(NEQUIX).get_forces(atoms)
    theirs = nequix.NequixCalculator(model_path=weights, use_kernel=False).get_forces(shrunk)
    assert ours == pytest.approx(theirs / 1.01, abs=1e-4)
