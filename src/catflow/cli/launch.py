"""`catflow demo`, `catflow run` and `jf submit`."""

from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

from catflow.cli.options import (
    Assignments,
    Easy,
    EngineName,
    Potential,
    Protocol,
    RecipeName,
    RetryFailed,
)
from catflow.core.errors import InputError


def _command(title: str, summary: str, default_engine: Any, waits: bool) -> Callable[..., None]:
    """The two commands have one set of options."""

    def command(
        recipe: RecipeName,
        dataset: Annotated[
            list[str] | None, Option(help="One data set's name, file, folder or pattern.")
        ] = None,
        name: Annotated[str | None, Option(help="The campaign's name.")] = None,
        ids: Annotated[
            list[str] | None, Option("--id", help="Only this structure; repeatable.")
        ] = None,
        sample: Annotated[int | None, Option(help="A random sample of this size.")] = None,
        seed: Annotated[int | None, Option(help="The sample's seed.")] = None,
        precision: Annotated[
            float | None, Option(help="Validate only until the mean ΔE is known to this, in eV.")
        ] = None,
        budget: Annotated[
            int | None, Option(help="The most structures that --precision may validate.")
        ] = None,
        adsorbates: Annotated[
            list[str] | None,
            Option("--adsorbate", help="To screen: a name such as CO, or a file; repeatable."),
        ] = None,
        miller: Annotated[
            list[str] | None,
            Option(help="To screen: a facet of the data set's bulks, such as 111; repeatable."),
        ] = None,
        potential: Potential = None,
        easy: Easy = None,
        protocol: Protocol = None,
        assignments: Assignments = None,
        engine: EngineName = default_engine,
        retry_failed: RetryFailed = False,
        dry_run: Annotated[bool, Option("--dry-run", help="Print the plan, and stop.")] = False,
        yes: Annotated[bool, Option("--yes", help="Do not ask before a costly plan.")] = False,
    ) -> None:
        from catflow.core.config import parse_changes, read_recipe

        if dataset and len(dataset) > 1:
            raise InputError("--dataset takes one value: give a folder, or a pattern in quotes")
        relax = {"relax.potential": potential, "relax.easy": easy, "relax.protocol": protocol}
        selection = {"dataset": dataset and dataset[0], "ids": ids, "sample": sample, "seed": seed}
        selection |= {"adsorbates": adsorbates, "cut.miller": miller}
        changes = parse_changes(
            assignments, name=name, precision=precision, budget=budget, **selection, **relax
        )
        if "experiment" in read_recipe(recipe, changes):
            from catflow.cli.experiments import run_experiment

            run_experiment(recipe, changes, engine, dry_run)
        else:
            from catflow.cli.start import Start

            start = Start(recipe, changes, retry_failed)
            start.rehearse() if dry_run else start.go(engine, yes, waits)

    command.__name__, command.__doc__ = title, summary
    return command


run = _command("run", "Run a campaign, or go on with it, and print its table.", "local", waits=True)
submit = _command(
    "submit", "Queue whatever a catflow campaign still lacks.", "jobflow-remote", waits=False
)


def demo() -> None:
    """Relax six small adslabs and validate them with coarse DFT."""
    run("demo")
