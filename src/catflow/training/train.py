"""From a recipe and data files to the checkpoints of a potential."""

import logging
from dataclasses import asdict
from pathlib import Path

import numpy as np

from catflow.core.errors import InputError
from catflow.datasets.files import read_systems
from catflow.potentials.checkpoint import CARD, Checkpoint, Objective
from catflow.potentials.compilation import enable_compilation_cache
from catflow.potentials.gns import initial_params
from catflow.structures.checks import malformation
from catflow.structures.system import EnergyKind, System
from catflow.training import objectives
from catflow.training.loop import fit
from catflow.training.recipe import Schedule, TrainRecipe

log = logging.getLogger(__name__)

NEEDS = {"easy": "a reference geometry (pos_relaxed)", "force_field": "an energy and forces"}


def train(recipe: TrainRecipe, folder: Path) -> dict[Objective, Checkpoint]:
    """Train into `folder/easy` and `folder/force_field`, going on from any earlier attempt.

    A finished checkpoint is never overwritten: it is kept if this recipe made it, and is an
    error otherwise.
    """
    enable_compilation_cache()
    splits = {name: _split(name, schedule, recipe) for name, schedule in recipe.stages}
    checkpoints: dict[Objective, Checkpoint] = {}
    previous = None
    for objective, schedule in recipe.stages:
        target = folder / objective
        if (target / CARD).exists():
            previous = _finished(target, recipe, schedule, splits[objective][0])
        else:
            previous = _train_one(objective, schedule, recipe, *splits[objective], previous, target)
        checkpoints[objective] = previous
    return checkpoints


def _split(
    objective: Objective, schedule: Schedule, recipe: TrainRecipe
) -> tuple[list[System], list[System]]:
    """Training and validation systems, which share no adslab."""
    paths = schedule.data or recipe.data
    if not paths:
        raise InputError("there is no training data: give --dataset, or `data` in the recipe")
    training = objectives.usable(objective, read_systems(paths))
    if not training:
        raise InputError(f"{', '.join(paths)}: no structure has {NEEDS[objective]}")
    if recipe.validation:
        validation = objectives.usable(objective, read_systems(recipe.validation))
    else:
        adslabs = sorted({system.adslab_hash for system in training})
        chosen = set(np.random.default_rng(recipe.seed).permutation(adslabs)[::10])
        validation = [system for system in training if system.adslab_hash in chosen]
    held_out = {system.adslab_hash for system in validation}
    training = [system for system in training if system.adslab_hash not in held_out]
    elements = {number for system in training for number in system.numbers}
    validation = [system for system in validation if elements.issuperset(system.numbers)]
    if not validation:
        raise InputError(
            f"{', '.join(paths)}: too few adslabs to train on some and validate on others of the "
            f"same elements; each needs {NEEDS[objective]}"
        )
    for system in (*training, *validation):
        if problem := malformation(system):
            raise InputError(f"{system.label}: {problem}")
    if objective == "force_field":
        objectives.energy_label([*training, *validation])
    return training, validation


def _train_one(
    objective: Objective,
    schedule: Schedule,
    recipe: TrainRecipe,
    training: list[System],
    validation: list[System],
    previous: Checkpoint | None,
    folder: Path,
) -> Checkpoint:
    architecture = recipe.architecture
    offsets = objectives.element_energies(objective, training)
    examples, held_out = (
        [objectives.example(objective, system, architecture.cutoff, offsets) for system in systems]
        for systems in (training, validation)
    )
    log.info("%s: %d structures, and %d to validate on", objective, len(examples), len(held_out))
    start = previous.params if previous else initial_params(architecture, recipe.seed)
    params, errors = fit(
        objective, architecture, schedule, start, examples, held_out, recipe.seed, folder
    )
    # What a model was selected on is no fairer a test than what it was trained on.
    seen = {system.adslab_hash for system in (*training, *validation)}
    seen.update(previous.trained_on if previous else [])
    record = _record(recipe, schedule, training)
    kind: EnergyKind = "total"
    if objective == "force_field":
        kind, record["labels"] = objectives.energy_label(training)
    checkpoint = Checkpoint(
        objective, architecture, params, offsets, kind, sorted(seen), record, errors
    )
    checkpoint.save(folder)
    for state in folder.glob("state-*.safetensors"):
        state.unlink()
    return checkpoint


def _record(recipe: TrainRecipe, schedule: Schedule, training: list[System]) -> dict[str, object]:
    return {
        "data": [Path(path).name for path in schedule.data or recipe.data],
        "structures": len(training),
        "seed": recipe.seed,
        "schedule": {key: value for key, value in asdict(schedule).items() if key != "data"},
    }


def _finished(
    folder: Path, recipe: TrainRecipe, schedule: Schedule, training: list[System]
) -> Checkpoint:
    checkpoint = Checkpoint.load(folder)
    same = _record(recipe, schedule, training).items() <= checkpoint.training.items()
    if not same or checkpoint.architecture != recipe.architecture:
        raise InputError(f"{folder} holds a checkpoint of another recipe or other data")
    return checkpoint
