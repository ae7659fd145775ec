"""`catflow demo`, `run`, `advance`, `status` and `table`."""

import logging
import shlex
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Option

from catflow.cli.options import (
    Assignments,
    Campaigns,
    Easy,
    Potential,
    Protocol,
    RecipeName,
    RetryFailed,
)
from catflow.core.errors import InputError

if TYPE_CHECKING:
    from catflow.campaigns.campaign import Draft
    from catflow.campaigns.planner import Estimate
    from catflow.campaigns.store import Store

log = logging.getLogger(__name__)

CONFIRM_ABOVE = 1000  # core-hours


def demo() -> None:
    """Relax six small adslabs and validate them with coarse DFT."""
    run("demo")


def run(
    recipe: RecipeName,
    dataset: Annotated[str | None, Option(help="A data set's name, a file or a folder.")] = None,
    name: Annotated[str | None, Option(help="The campaign's name.")] = None,
    ids: Annotated[
        list[str] | None, Option("--id", help="Only this structure; repeatable.")
    ] = None,
    sample: Annotated[int | None, Option(help="A random sample of this size.")] = None,
    seed: Annotated[int | None, Option(help="The sample's seed.")] = None,
    potential: Potential = None,
    easy: Easy = None,
    protocol: Protocol = None,
    assignments: Assignments = None,
    retry_failed: RetryFailed = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the plan, and stop.")] = False,
    yes: Annotated[bool, Option("--yes", help="Do not ask before a costly plan.")] = False,
) -> None:
    """Run a campaign on this machine, or go on with it, and print its table."""
    from catflow.campaigns import planner
    from catflow.campaigns.campaign import choose_name, draft_campaign, register
    from catflow.campaigns.recipe import load_recipe
    from catflow.campaigns.store import has_store, open_store
    from catflow.core import programs
    from catflow.core.config import parse_changes

    relax = {"relax.potential": potential, "relax.easy": easy, "relax.protocol": protocol}
    changes = parse_changes(
        assignments, dataset=dataset, name=name, ids=ids, sample=sample, seed=seed, **relax
    )
    draft = draft_campaign(load_recipe(recipe, changes), recipe)
    if dry_run:
        with open_store() if has_store() else nullcontext() as known:
            print(_plan(draft, planner.estimate(known, draft, retry_failed)))
        return
    if recipe == "demo":
        programs.setup()
    planner.check_programs(draft)
    with open_store() as store:
        name = choose_name(store, draft, is_users="name" in changes)
        estimate = planner.estimate(store, draft, retry_failed)
        log.info("Campaign       %s\n%s\n", name, _plan(draft, estimate))
        if estimate.core_hours > CONFIRM_ABOVE and not yes:
            if not sys.stdin.isatty():
                raise InputError(
                    f"this plan needs over {CONFIRM_ABOVE:,} core-hours; confirm with --yes"
                )
            typer.confirm("Go ahead?", abort=True)
        register(store, draft, name)
        planner.run_to_end(store, name, retry_failed)
        _finish(store, [name])


def advance(
    campaigns: Campaigns = None,
    watch: Annotated[bool, Option("--watch", help="Go on until nothing is left.")] = False,
    retry_failed: RetryFailed = False,
) -> None:
    """Collect results, run one round of what is missing, and summarise."""
    from catflow.campaigns import planner

    with _existing_store() as store:
        names = store.campaign_names(campaigns or [])
        for name in names:
            (planner.run_to_end if watch else planner.advance)(store, name, retry_failed)
        _finish(store, names)


def status(campaigns: Campaigns = None) -> None:
    """Show what is done, submitted, waiting and failed."""
    from catflow.campaigns.status import current_comparisons, describe

    with _existing_store() as store:
        found = current_comparisons(store, campaigns or [])
        print("\n\n".join(describe(store, name, pairs) for name, pairs in found.items()))


def table(
    campaigns: Campaigns = None,
    style: Annotated[Literal["text", "json", "csv", "md", "latex"], Option("--format")] = "text",
    per_structure: Annotated[
        bool, Option("--per-structure", help="One line for each structure.")
    ] = False,
) -> None:
    """Print the campaigns' figures, with bootstrap intervals."""
    from catflow.analysis.tables import structure_table, summary_table
    from catflow.campaigns.status import current_comparisons, summary_rows

    with _existing_store() as store:
        found = current_comparisons(store, campaigns or [])
        print(
            structure_table(found, style)
            if per_structure
            else summary_table(summary_rows(store, found), style)
        )


def _existing_store() -> "AbstractContextManager[Store]":
    from catflow.campaigns.store import has_store, open_store
    from catflow.core.paths import home_dir

    if not has_store():
        raise InputError(f"there are no campaigns in {home_dir()} yet; try `catflow demo`")
    return open_store()


def _finish(store: "Store", names: list[str]) -> None:
    from catflow.analysis.tables import summary_table
    from catflow.campaigns.status import current_comparisons, describe, summary_rows

    found = current_comparisons(store, names)
    rows = summary_rows(store, found)
    print(summary_table(rows))
    if failing := [row.campaign for row in rows if row.summary.n_failed]:
        for name in failing:
            log.warning("\n%s", describe(store, name, found[name]))
        raise typer.Exit(1)


def _evaluate_command(draft: "Draft") -> str:
    recipe, relax = draft.recipe, draft.recipe.relax
    options = {
        "--dataset": recipe.dataset,
        "--potential": relax.potential,
        "--easy": relax.easy,
        "--protocol": relax.protocol,
        "--sample": recipe.sample,
    }
    words = [str(word) for option in options.items() if option[1] for word in option]
    return shlex.join(["catflow", "evaluate", *words])


def _plan(draft: "Draft", estimate: "Estimate") -> str:
    from catflow.potentials.description import describe_potential

    relax, networks = draft.recipe.relax, draft.maker.relax_maker.networks
    potential = describe_potential(relax.potential, networks, _evaluate_command(draft))
    easy = relax.easy or relax.potential
    first = f"after the Easy Potential of {easy}" if networks.easy else "with no Easy Potential"
    cost = (
        f"{estimate.core_hours:,.0f}" if estimate.core_hours >= 10 else f"{estimate.core_hours:.2g}"
    )
    lines = {
        "Structures": f"{len(draft.systems)} of {draft.recipe.dataset}",
        "Potential": f"\n{'':<15}".join(potential),
        "Protocol": f"{relax.protocol}, {first}",
        "DFT": f"pw.x, preset {draft.recipe.qe.preset}",
        "To compute": f"{estimate.relaxations} relaxations and {estimate.single_points} single "
        f"points, roughly {cost} core-hours",
        "Reused": f"{estimate.reused} results",
    }
    return "\n".join(f"{label:<15}{text}" for label, text in lines.items())
