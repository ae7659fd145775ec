"""From a recipe and data sets to the checkpoints of a potential."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ase.data import chemical_symbols

from catflow.core.errors import InputError
from catflow.core.hashing import digest
from catflow.potentials.architecture import Architecture
from catflow.potentials.checkpoint import CARD, Checkpoint, Objective, load_potential
from catflow.potentials.compilation import enable_compilation_cache
from catflow.potentials.gns import initial_params
from catflow.structures.system import EnergyKind
from catflow.training.devices import is_first_host
from catflow.training.loop import Task, fit
from catflow.training.recipe import TrainRecipe
from catflow.training.splits import Split, split

log = logging.getLogger(__name__)


def train(recipe: TrainRecipe, folder: Path) -> dict[Objective, Checkpoint]:
    """Train into `folder/easy` and `folder/force_field`, going on from any earlier attempt.

    A finished checkpoint is never overwritten: it is kept if this recipe and these data made
    it, and is an error otherwise.
    """
    enable_compilation_cache()
    previous = load_potential(recipe.start).force_field if recipe.start else None
    architecture = previous.architecture if previous else recipe.architecture or Architecture()
    known = list(previous.element_energies) if previous else []
    splits = {name: split(name, schedule, recipe, known) for name, schedule in recipe.stages}
    checkpoints: dict[Objective, Checkpoint] = {}
    for objective, schedule in recipe.stages:
        data, target = splits[objective], folder / objective
        offsets = _element_energies(objective, data, previous)
        task = Task(objective, architecture, schedule, data, offsets, recipe.seed)
        record = _record(task, schedule.data or recipe.data, previous)
        if (target / CARD).exists():
            previous = Checkpoint.load(target)
            if previous.training.get("run") != record["run"]:
                raise InputError(f"{target} holds a checkpoint of another recipe or other data")
        else:
            previous = _train_one(task, previous, record, target)
        checkpoints[objective] = previous
    return checkpoints


def _element_energies(
    objective: Objective, data: Split, previous: Checkpoint | None
) -> dict[str, float]:
    """Their keys are the elements that the checkpoint will accept."""
    known = previous.element_energies if previous and previous.objective == objective else {}
    symbols = [chemical_symbols[number] for number in data.learned.elements]
    if objective == "easy":
        return dict.fromkeys(symbols, 0.0)
    alike = previous and data.energy_label() == (previous.energy_kind, previous.labels)
    return known if alike and known.keys() >= set(symbols) else data.element_energies(known)


def _record(task: Task, names: list[str], previous: Checkpoint | None) -> dict[str, Any]:
    """The model card's account of the training. `run` is a hash of all that decides it."""
    schedule = task.schedule
    settings = {
        k: v for k, v in asdict(schedule).items() if k not in ("data", "validation", "replay")
    }
    start = previous.checksum if previous else None
    content = [
        corpus.checksum for corpus in (task.data.training, task.data.replay, task.data.validation)
    ]
    record = {
        "data": [Path(name).name for name in names],
        "replay": [Path(name).name for name in schedule.replay],
        "structures": len(task.data.training),
        "start": start,
        "seed": task.seed,
        "schedule": settings,
        "run": digest(asdict(task.architecture), settings, task.seed, start, content),
    }
    if task.objective == "force_field":
        record["labels"] = task.data.energy_label()[1]
    return record


def _train_one(
    task: Task, previous: Checkpoint | None, record: dict[str, Any], folder: Path
) -> Checkpoint:
    data, objective = task.data, task.objective
    log.info(
        "%s: %d structures, and %d held out", objective, len(data.training), len(data.validation)
    )
    start = previous.params if previous else initial_params(task.architecture, task.seed)
    state = folder / f"state-{record['run'][:8]}.safetensors"
    params, errors = fit(task, start, state)
    seen = data.learned.adslabs | set(previous.trained_on if previous else [])
    if task.schedule.patience is not None:
        seen |= data.validation.adslabs  # what a model was selected on is no fair test either
    kind: EnergyKind = data.energy_label()[0] if objective == "force_field" else "total"
    checkpoint = Checkpoint(
        objective,
        task.architecture,
        params,
        task.element_energies,
        kind,
        sorted(seen),
        record,
        errors,
    )
    if is_first_host():
        checkpoint.save(folder)
        state.unlink()
    return checkpoint
