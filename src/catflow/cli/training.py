"""`catflow train` and `catflow data generate`."""

from typing import Annotated

from typer import Option

from catflow.cli.options import Assignments, OutputFolder, RecipeName


def train(
    recipe: RecipeName,
    output: OutputFolder,
    dataset: Annotated[list[str] | None, Option(help="Training data; repeatable.")] = None,
    validation: Annotated[
        list[str] | None, Option(help="By default, a tenth of the adslabs.")
    ] = None,
    assignments: Assignments = None,
) -> None:
    """Train a potential. After an interruption, the same command goes on."""
    from catflow.core.config import build, parse_changes, read_recipe
    from catflow.training.recipe import TrainRecipe
    from catflow.training.train import train as train_potential

    changes = parse_changes(assignments, data=dataset, validation=validation)
    settings = build(TrainRecipe, read_recipe(recipe, changes), recipe)
    for objective, checkpoint in train_potential(settings, output).items():
        errors, unit = checkpoint.errors, "Å" if objective == "easy" else "eV/Å"
        print(
            f"{output / objective}: validation force MAE {errors['force_mae']:.3f} {unit} "
            f"(predicting zero: {errors['force_mae_of_zero']:.3f})"
        )


def generate(
    recipe: RecipeName,
    output: OutputFolder,
    worker: Annotated[int, Option(min=0, help="Which share of the adslabs to make, from 0.")] = 0,
    workers: Annotated[int, Option(min=1, help="How many such commands share the work.")] = 1,
    assignments: Assignments = None,
) -> None:
    """Relax random adslabs with a teacher model. After an interruption, it goes on."""
    from catflow.core.config import build, parse_changes, read_recipe
    from catflow.training.generate import GenerateRecipe
    from catflow.training.generate import generate as generate_files

    settings = build(GenerateRecipe, read_recipe(recipe, parse_changes(assignments)), recipe)
    files = generate_files(settings, output, range(worker, settings.adslabs, workers))
    print(f"{output}: {len(files)} adslabs")
