"""Improving a force field with DFT results, whose settings may differ from one to the next."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from catflow.analysis.metrics import mean_absolute_error
from catflow.core.errors import CatflowError, InputError
from catflow.core.hashing import digest
from catflow.core.paths import filled_once
from catflow.datasets.shards import write_shards
from catflow.potentials.checkpoint import CARD, STARTER, Checkpoint, Potential, load_potential
from catflow.relaxation.engine import predict_systems
from catflow.structures.system import ADSORBATE, Energy, System
from catflow.training.devices import is_first_host
from catflow.training.recipe import Schedule, TrainRecipe
from catflow.training.train import train


@dataclass(frozen=True)
class FinetuneRecipe:
    """A recipe with the key `finetune`."""

    finetune: Schedule
    start: str = STARTER
    data: list[str] = field(default_factory=list)
    held_out_share: float = 0.2  # of the slabs
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.held_out_share < 1:
            raise InputError("held_out_share must lie between 0 and 1")
        if self.seed < 0:
            raise InputError("seed cannot be negative")
        if self.finetune.data or self.finetune.validation:
            raise InputError("`finetune` takes neither `data` nor `validation`; it splits by slab")


class Finetuned(NamedTuple):
    """Force MAE in eV/Å on the free atoms of slabs that played no part in the training."""

    before: float
    after: float
    of_zero: float
    n_training: int
    n_held_out: int
    n_held_out_slabs: int


def finetune(recipe: FinetuneRecipe, systems: Sequence[System], folder: Path) -> Finetuned:
    """Write a potential to `folder`: the start's Easy Potential, and its force field trained on."""
    start = load_potential(recipe.start)
    present = (folder / "easy" / CARD).exists() and Checkpoint.load(folder / "easy")
    if present and present.checksum != start.checksums.get("easy"):
        raise InputError(f"{folder} holds another Easy Potential; choose another -o")
    labelled = [s for s in systems if s.forces is not None and s.energy is not None]
    held_out = _held_out_slabs(labelled, start, recipe)
    is_held_out = [slab_hash(system) in held_out for system in labelled]
    predicted = _predicted(labelled, start.force_field)
    aligned = _aligned(labelled, predicted, start.force_field)
    training, validation = (
        [system for system, held in zip(aligned, is_held_out, strict=True) if held == wanted]
        for wanted in (False, True)
    )
    # The last weights are kept, so the held-out slabs select nothing.
    schedule = replace(recipe.finetune, patience=None)
    data = folder / "data" / digest(start.force_field.checksum, is_held_out, _content(labelled))[:8]
    plan = TrainRecipe(
        data=[_stored(training, data / "training")],
        validation=[_stored(validation, data / "held_out")],
        start=recipe.start,
        force_field=schedule,
        seed=recipe.seed,
    )
    tuned = train(plan, folder)["force_field"]
    before = [system for system, held in zip(predicted, is_held_out, strict=True) if held]
    labels = _free_forces(validation)
    found = Finetuned(
        before=mean_absolute_error(_free_forces(before), labels),
        after=mean_absolute_error(_free_forces(_predicted(validation, tuned)), labels),
        of_zero=mean_absolute_error(0 * labels, labels),
        n_training=len(training),
        n_held_out=len(validation),
        n_held_out_slabs=len(held_out),
    )
    if is_first_host():
        _documented(tuned, found, labelled).save(folder / "force_field")
        if start.easy:
            start.easy.save(folder / "easy")
    return found


def _documented(tuned: Checkpoint, found: Finetuned, labelled: list[System]) -> Checkpoint:
    """The card names the new labels, and gives no error for energies that were shifted to fit."""
    record = {
        "data": sorted({system.energy.settings for system in labelled if system.energy}),
        "validated_on": f"{found.n_held_out_slabs} held-out slabs of its fine-tuning data",
    }
    errors = {"force_mae": found.after, "force_mae_of_zero": found.of_zero}
    return replace(tuned, training=tuned.training | record, errors=errors)


def slab_hash(system: System) -> str:
    """What all adsorbates, sites and frames on one slab share."""
    return replace(system, numbers=system.numbers[system.tags != ADSORBATE]).adslab_hash


def _held_out_slabs(systems: list[System], start: Potential, recipe: FinetuneRecipe) -> set[str]:
    slabs = {slab_hash(system) for system in systems}
    seen = {slab_hash(system) for system in systems if system.adslab_hash in start.trained_on}
    if len(slabs) < 2 or seen == slabs:
        raise InputError(
            "fine-tuning needs energies and forces on at least two slabs, one of them new to the "
            f"potential, so that it can be held out; there are {len(slabs)}, {len(seen)} not new"
        )
    count = np.clip(round(recipe.held_out_share * len(slabs)), 1, len(slabs) - 1)
    return set(
        np.random.default_rng(recipe.seed).permutation(sorted(slabs - seen))[:count].tolist()
    )


def _predicted(systems: list[System], force_field: Checkpoint) -> list[System]:
    results = predict_systems(systems, Potential(force_field))
    for result in results:
        if result.reason:
            raise CatflowError(f"{result.system.label}: {result.reason}")
    return [result.system for result in results]


def _aligned(systems: list[System], predicted: list[System], model: Checkpoint) -> list[System]:
    """Energies on the model's own scale.

    Each adslab's energies of one kind and settings are shifted, together, to the model's mean.
    Only differences within such a group are then learned, and unlike energies never meet.
    Where the settings are unknown, each file counts as having its own.
    """
    groups, energies = defaultdict(list), np.zeros((len(systems), 2))
    for index, (system, own) in enumerate(zip(systems, predicted, strict=True)):
        assert system.energy is not None
        assert own.energy is not None
        settings = system.source if system.energy.settings == "unknown" else system.energy.settings
        groups[system.adslab_hash, system.energy.kind, settings].append(index)
        energies[index] = system.energy.value, own.energy.value
    for members in groups.values():
        energies[members, 0] += np.diff(energies[members]).mean()
    return [
        replace(system, energy=Energy(value, model.energy_kind, model.labels))
        for system, value in zip(systems, energies[:, 0].tolist(), strict=True)
    ]


def _content(systems: list[System]) -> list[str]:
    return [digest(s.geometry_hash, s.tags, s.fixed, s.forces, repr(s.energy)) for s in systems]


def _stored(systems: list[System], folder: Path) -> str:
    """The first copy is kept, since predictions on a GPU differ from run to run."""
    return str(filled_once(folder, lambda scratch: write_shards(systems, scratch)))


def _free_forces(systems: list[System]) -> np.ndarray:
    return np.concatenate([s.forces[~s.fixed] for s in systems if s.forces is not None])
