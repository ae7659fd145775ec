"""Fine-tuning the starter, on real pw.x results and on EMT's."""

import re
from dataclasses import replace
from pathlib import Path

import ase.io
import numpy as np
import pytest
from support import CHEAP_OPTIONS, adslab, tiny_adslab

from catflow import GNSCalculator
from catflow.campaigns.labels import dft_results
from catflow.core.errors import InputError
from catflow.datasets.files import read_systems
from catflow.potentials.checkpoint import load_potential
from catflow.structures.convert import from_atoms
from catflow.training.finetune import FinetuneRecipe, finetune, slab_hash
from catflow.training.recipe import Schedule

QUICK = Schedule(steps=30, batch_atoms=32, learning_rate=3e-4, warmup_steps=3, loss="mae")


def test_a_campaigns_results_lower_the_held_out_error(cli, store):
    structures = [tiny_adslab(f"s{index}", shift=0.03 * index) for index in range(4)]
    for index, atoms in enumerate(structures):
        atoms.cell[0, 0] += 0.1 * index
    ase.io.write("tiny.extxyz", structures)
    run = ("run", "relax_and_validate", "--dataset=tiny.extxyz", "--set=relax.max_steps=0")
    assert cli(*run, "--name=mine", *CHEAP_OPTIONS)[0] == 0
    labelled = dft_results(store, ["mine"])
    assert len(labelled) == 8
    short = ("--set=finetune.steps=30", "--set=finetune.batch_atoms=32")
    code, printed = cli("train", "finetune", "--from-campaign=mine", "-o", "tuned", *short)
    before, after = map(float, re.search(r"([\d.]+) before, ([\d.]+) after", printed).groups())
    assert code == 0
    assert "trained on 6 structures; 2 were held out" in printed
    assert after < 0.8 * before
    tuned, starter = load_potential("tuned"), load_potential()
    assert tuned.easy.checksum == starter.easy.checksum
    assert len({s.adslab_hash for s in labelled} - tuned.trained_on) == 1


def test_energies_of_other_settings_teach_only_their_own_differences(data):
    frames = read_systems([f"{data}@:90:3"])

    def tuned(offset):
        other = [
            replace(s, energy=replace(s.energy, value=s.energy.value + offset, settings="other"))
            for s in frames[::2]
        ]
        found = finetune(FinetuneRecipe(QUICK), other + frames[1::2], Path(f"tuned{offset}"))
        return found, load_potential(f"tuned{offset}").force_field

    (near, first), (far, second) = tuned(0), tuned(1000)
    assert near.after < near.before
    assert far.after == pytest.approx(near.after, rel=1e-3)
    energies = [GNSCalculator(model).get_potential_energy(adslab()) for model in (first, second)]
    assert energies[0] == pytest.approx(energies[1], abs=0.01)
    assert first.errors["force_mae"] == near.after


def test_all_adsorbates_on_one_slab_are_one_slab():
    same = {slab_hash(from_atoms(adslab(name))) for name in ("CO", "H", "OH")}
    assert len(same) == 1
    assert slab_hash(from_atoms(adslab("CO", metal="Pt"))) not in same


def test_another_easy_potential_in_the_folder_is_kept(data):
    other = replace(load_potential().easy, element_energies={"H": 0.0})
    other.save(Path("tuned/easy"))
    with pytest.raises(InputError, match="holds another Easy Potential"):
        finetune(FinetuneRecipe(QUICK), read_systems([data]), Path("tuned"))


def test_one_slab_is_too_few(data):
    frames = read_systems([f"{data}@:3"])
    assert np.ptp([frame.cell for frame in frames], axis=0).max() == 0
    with pytest.raises(InputError, match="at least two slabs"):
        finetune(FinetuneRecipe(QUICK), frames, Path("tuned"))
