"""From a recipe and data sets to the checkpoints of a potential."""

import logging
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ase.data import chemical_symbols

from catflow.core.errors import InputError
from catflow.core.hashing import digest
from catflow.core.locks import is_held, locked
from catflow.potentials.architecture import Architecture
from catflow.potentials.checkpoint import CARD, Checkpoint, Objective, load_potential
from catflow.potentials.compilation import enable_compilation_cache
from catflow.potentials.gns import initial_params
from catflow.structures.system import EnergyKind
from catflow.training.batches import sample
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
    start = load_potential(recipe.start).force_field if recipe.start else None
    architecture = start.architecture if start else recipe.architecture or Architecture()
    known, seen = (list(start.element_energies), set(start.trained_on)) if start else ([], set())
    tasks = []
    for objective, schedule in recipe.stages:
        data = split(objective, schedule, recipe, known, seen)
        seen = seen | data.learned.adslabs
        offsets = _element_energies(objective, data, start)
        tasks.append(Task(objective, architecture, schedule, data, offsets, recipe.seed))
    checkpoints: dict[Objective, Checkpoint] = {}
    with _alone_in(folder):
        for task in tasks:
            previous = next(reversed(checkpoints.values()), start)
            record = _record(task, task.schedule.data or recipe.data, previous)
            checkpoints[task.objective] = _finish(task, previous, record, folder / task.objective)
    return checkpoints


def _alone_in(folder: Path) -> AbstractContextManager:
    if not is_first_host():
        return nullcontext()
    if (lock := folder / ".lock").exists() and is_held(lock):
        raise InputError(f"another training is writing to {folder}; choose another -o")
    return locked(lock)


def _element_energies(
    objective: Objective, data: Split, start: Checkpoint | None
) -> dict[str, float]:
    """Their keys are the elements that the checkpoint will accept."""
    known = start.element_energies if start else {}
    symbols = [chemical_symbols[number] for number in data.learned.elements]
    if objective == "easy":
        return dict.fromkeys(symbols, 0.0)
    alike = start and data.energy_label() == (start.energy_kind, start.labels)
    return known if alike and known.keys() >= set(symbols) else data.element_energies(known)


def _record(task: Task, names: list[str], previous: Checkpoint | None) -> dict[str, Any]:
    """The model card's account of the training. `run` is a hash of all that decides it."""
    schedule = task.schedule
    apart = ("data", "validation", "replay", "in_memory")
    settings = {key: value for key, value in asdict(schedule).items() if key not in apart}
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


def _finish(
    task: Task, previous: Checkpoint | None, record: dict[str, Any], folder: Path
) -> Checkpoint:
    """The folder's checkpoint, after whatever training it still lacks."""
    data, objective, unlike = task.data, task.objective, "of another recipe or other data"
    state = folder / f"state-{record['run'][:8]}.safetensors"
    if (folder / CARD).exists():
        if (finished := Checkpoint.load(folder)).training.get("run") != record["run"]:
            raise InputError(f"{folder} holds a checkpoint {unlike}; choose another -o")
        return finished
    for other in set(folder.glob("state-*")) - {state}:
        raise InputError(f"{other} is an unfinished run {unlike}; delete it, or choose another -o")
    log.info(
        "%s: %d structures, and %d held out", objective, len(data.training), len(data.validation)
    )
    start = previous.params if previous else initial_params(task.architecture, task.seed)
    params, errors = fit(task, start, state)
    seen = data.learned.adslabs | set(previous.trained_on if previous else [])
    if task.schedule.patience is not None:
        # What a model was selected on is no fair test either.
        seen |= {s.adslab_hash for s in sample(data.validation, task.schedule.validation_size)}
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
