"""`catflow demo`, `catflow run` and `jf submit`."""

import logging
import shlex
import sys
from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from catflow.cli.campaigns import finish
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

if TYPE_CHECKING:
    from catflow.campaigns.campaign import Draft
    from catflow.campaigns.store import Store

log = logging.getLogger(__name__)

CONFIRM_ABOVE = 1000  # core-hours


def _command(title: str, summary: str, default_engine: Any, waits: bool) -> Callable[..., None]:
    """The two commands have one set of options."""

    def command(
        recipe: RecipeName,
        dataset: Annotated[
            str | None, Option(help="A data set's name, a file or a folder.")
        ] = None,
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
        engine: EngineName = default_engine,
        retry_failed: RetryFailed = False,
        dry_run: Annotated[bool, Option("--dry-run", help="Print the plan, and stop.")] = False,
        yes: Annotated[bool, Option("--yes", help="Do not ask before a costly plan.")] = False,
    ) -> None:
        from catflow.campaigns import planner
        from catflow.campaigns.campaign import choose_name, draft_campaign
        from catflow.campaigns.recipe import load_recipe
        from catflow.campaigns.store import has_store, open_store
        from catflow.cli.plan import describe_plan
        from catflow.core import programs
        from catflow.core.config import parse_changes

        relax = {"relax.potential": potential, "relax.easy": easy, "relax.protocol": protocol}
        changes = parse_changes(
            assignments, dataset=dataset, name=name, ids=ids, sample=sample, seed=seed, **relax
        )
        draft = draft_campaign(load_recipe(recipe, changes), recipe)
        if dry_run:
            with open_store() if has_store() else nullcontext() as known:
                print(describe_plan(draft, planner.estimate(known, draft, retry_failed)))
            return
        if recipe == "demo":
            programs.setup()
        with open_store() as store:
            name = choose_name(store, draft, is_users="name" in changes)
            _begin(store, draft, name, engine, retry_failed, yes)
            if waits:
                planner.run_to_end(store, [name], retry_failed)
            elif planner.advance(store, name, retry_failed):
                print(
                    f"Submitted. To see it through: catflow advance --watch -- {shlex.quote(name)}"
                )
                return
            finish(store, [name])

    command.__name__, command.__doc__ = title, summary
    return command


run = _command("run", "Run a campaign, or go on with it, and print its table.", "local", waits=True)
submit = _command(
    "submit", "Queue whatever a catflow campaign still lacks.", "jobflow-remote", waits=False
)


def demo() -> None:
    """Relax six small adslabs and validate them with coarse DFT."""
    run("demo")


def _begin(
    store: "Store", draft: "Draft", name: str, engine_name: str, retry_failed: bool, yes: bool
) -> None:
    """Check the engine, show the plan, and store the campaign."""
    from catflow.campaigns.campaign import register
    from catflow.campaigns.engines.interface import open_engine
    from catflow.campaigns.planner import estimate
    from catflow.cli.plan import describe_plan

    with open_engine(store, engine_name, draft.recipe.cluster) as engine:
        engine.check(draft.recipe.dft, draft.symbols)
    work = estimate(store, draft, retry_failed)
    log.info("Campaign       %s\n%s\n", name, describe_plan(draft, work))
    if work.core_hours > CONFIRM_ABOVE and not yes:
        if not sys.stdin.isatty():
            raise InputError(
                f"this plan needs over {CONFIRM_ABOVE:,} core-hours; confirm with --yes"
            )
        typer.confirm("Go ahead?", abort=True)
    register(store, draft, name, engine.address)
    if engine.start_hint:
        log.info(engine.start_hint)
