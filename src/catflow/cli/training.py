"""`catflow train` and `catflow data generate`."""

from itertools import product
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from catflow.cli.options import Assignments, OutputFolder, RecipeName
from catflow.core.errors import InputError


def train(
    recipe: RecipeName,
    output: Annotated[
        Path | None,
        Option("--output", "-o", file_okay=False, help="By default, RECIPE-potential."),
    ] = None,
    dataset: Annotated[list[str] | None, Option(help="Training data; repeatable.")] = None,
    from_campaign: Annotated[
        list[str] | None, Option(help="Fine-tune on this campaign's DFT results; repeatable.")
    ] = None,
    validation: Annotated[
        list[str] | None, Option(help="By default, a tenth of the adslabs.")
    ] = None,
    potential: Annotated[str | None, Option(help="Start from this potential's weights.")] = None,
    assignments: Assignments = None,
    distributed: Annotated[
        bool, Option("--distributed", help="Run as one of the tasks of srun or mpirun.")
    ] = False,
    coordinator: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Without Slurm or MPI: host 0's address.")
    ] = None,
    hosts: Annotated[int | None, Option(min=1, help="With --coordinator: how many.")] = None,
    host: Annotated[int | None, Option(min=0, help="With --coordinator: which this is.")] = None,
) -> None:
    """Train or fine-tune a potential. After an interruption, the same command goes on."""
    from catflow.core.config import parse_changes, read_recipe
    from catflow.training.devices import join_hosts

    changes = parse_changes(assignments, data=dataset, validation=validation, start=potential)
    settings = read_recipe(recipe, changes)
    for stage, key in product(("easy", "force_field"), ("data", "validation")):
        # A stage's own value would win over --dataset and --validation.
        if (
            key in changes
            and f"{stage}.{key}" not in changes
            and isinstance(settings.get(stage), dict)
        ):
            settings[stage].pop(key, None)
    if from_campaign and "finetune" not in settings:
        raise InputError("--from-campaign goes with `catflow train finetune`")
    if distributed or (coordinator, hosts, host) != (None, None, None):
        join_hosts(coordinator, hosts, host)
    folder = output or Path(f"{Path(recipe).stem}-potential")
    if "finetune" in settings:
        _finetune(settings, recipe, from_campaign or [], folder)
    else:
        _train(settings, recipe, folder)


def _train(settings: dict[str, Any], name: str, folder: Path) -> None:
    from catflow.core.config import build
    from catflow.training.objectives import UNITS
    from catflow.training.recipe import TrainRecipe
    from catflow.training.train import train as train_potential

    for objective, checkpoint in train_potential(
        build(TrainRecipe, settings, name), folder
    ).items():
        print(
            f"{folder / objective}: validation force MAE {checkpoint.errors['force_mae']:.3f} "
            f"{UNITS[objective]} (predicting zero: {checkpoint.errors['force_mae_of_zero']:.3f})"
        )


def _finetune(settings: dict[str, Any], name: str, campaigns: list[str], folder: Path) -> None:
    from catflow.core.config import build
    from catflow.datasets.files import read_systems
    from catflow.training.finetune import FinetuneRecipe, finetune

    recipe = build(FinetuneRecipe, settings, name)
    if not campaigns and not recipe.data:
        raise InputError("there is nothing to fine-tune on: give --from-campaign or --dataset")
    systems = read_systems(recipe.data)
    if campaigns:
        from catflow.campaigns.labels import dft_results
        from catflow.campaigns.store import open_store

        with open_store() as store:
            systems += dft_results(store, campaigns)
    found = finetune(recipe, systems, folder)
    print(
        f"{folder}: trained on {found.n_training} structures; {found.n_held_out} were held out, "
        f"on {found.n_held_out_slabs} of the slabs.\nHeld-out force MAE in eV/Å: "
        f"{found.before:.3f} before, {found.after:.3f} after, {found.of_zero:.3f} for zero force."
    )
    if found.after >= found.before:
        print(f"That is no better, so keep using {recipe.start} until there are more results.")


def generate(
    recipe: RecipeName,
    output: OutputFolder,
    worker: Annotated[int, Option(min=0, help="Which share of the adslabs to make, from 0.")] = 0,
    workers: Annotated[int, Option(min=1, help="How many such commands share the work.")] = 1,
    assignments: Assignments = None,
) -> None:
    """Label random adslabs with a teacher model. After an interruption, it goes on."""
    from catflow.core.config import build, parse_changes, read_recipe
    from catflow.datasets.shard_reader import ShardSet, shard_files
    from catflow.generation.generate import GenerateRecipe
    from catflow.generation.generate import generate as generate_shards

    settings = build(GenerateRecipe, read_recipe(recipe, parse_changes(assignments)), recipe)
    generate_shards(settings, output, worker, workers)
    print(f"{output}: {len(ShardSet(shard_files(output)))} frames")
