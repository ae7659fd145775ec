"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Files = Annotated[
    list[str], Argument(help="Files, folders or data sets. FILE@0 or FILE@2:5 selects structures.")
]
RecipeName = Annotated[str, Argument(help="A YAML file, or the name of a built-in recipe.")]
Campaigns = Annotated[list[str] | None, Argument(help="By default, all of them.")]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting, as in qe.ecutwfc=60."),
]
OutputFolder = Annotated[
    Path, Option("--output", "-o", file_okay=False, help="The folder to write to.")
]
Potential = Annotated[
    str | None,
    Option(
        help="starter (the default), a folder from `catflow train`, uma-oc20, sevennet-oc20, "
        "mace-oc20, sevennet-0, nequix-omat-1, or an ASE calculator as 'module:Class(key=value)'."
    ),
]
Easy = Annotated[
    str | None,
    Option(
        help="The Easy Potential that goes first: starter, a folder or none. "
        "By default the potential's own; an outside model has none."
    ),
]
Protocol = Annotated[
    str | None,
    Option(
        help="two_stage (the default), mlff, paper_mlff, paper_two_stage or paper_two_stage_long."
    ),
]
MaxSteps = Annotated[int | None, Option(help="The limit for all stages together.")]
Fmax = Annotated[float | None, Option(help="Stop below this force, in eV/Å.")]
EngineName = Annotated[
    Literal["local", "jobflow-remote", "fireworks"], Option(help="What runs the jobs.")
]
RetryFailed = Annotated[bool, Option("--retry-failed", help="Try again what has failed for good.")]
Force = Annotated[bool, Option("--force", help="Replace files that differ.")]
