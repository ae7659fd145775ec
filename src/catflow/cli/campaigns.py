"""`catflow advance`, `status` and `cancel`."""

import logging
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from catflow.cli.options import Campaigns, RetryFailed

if TYPE_CHECKING:
    from catflow.campaigns.store import Store

log = logging.getLogger(__name__)


def advance(
    campaigns: Annotated[
        list[str] | None, Argument(help="By default, all of yours that are not cancelled.")
    ] = None,
    watch: Annotated[bool, Option("--watch", help="Go on until nothing is left.")] = False,
    retry_failed: RetryFailed = False,
) -> None:
    """Collect results, submit one round of what is missing, and summarise."""
    from catflow.campaigns import planner
    from catflow.campaigns.campaign import take_up
    from catflow.campaigns.store import existing_store

    with existing_store() as store:
        names = take_up(store, campaigns or [])
        if watch:
            planner.run_to_end(store, names, retry_failed)
        else:
            for name in names:
                planner.advance(store, name, retry_failed)
        finish(store, names)


def status(campaigns: Campaigns = None) -> None:
    """Show what is done, running, waiting and failed."""
    from catflow.campaigns.collect import collect
    from catflow.campaigns.status import describe
    from catflow.campaigns.store import existing_store

    with existing_store() as store:
        names = store.campaign_names(campaigns or [])
        collect(store)
        print("\n\n".join(describe(store, name) for name in names))


def cancel(campaign: Annotated[str, Argument(help="Its name.")]) -> None:
    """Stop a campaign's jobs, and keep its results."""
    from catflow.campaigns import collect
    from catflow.campaigns.store import existing_store

    with existing_store() as store:
        stopped, kept = collect.cancel(store, store.campaign(campaign)["_id"])
    print(f"{campaign}: {stopped} jobs stopped. `catflow advance` with its name takes it up again.")
    for heir, count in kept.items():
        print(f"{count} jobs go on, as {heir} needs them too.")


def finish(store: "Store", names: list[str]) -> None:
    """Print the table. If anything has failed, say what, and exit with 1."""
    from catflow.campaigns.results import tables
    from catflow.campaigns.status import describe

    print(tables(store, names))
    failed = {"comparison.status": "failed"}
    if failing := [name for name in names if store.members.find_one({"campaign": name, **failed})]:
        for name in failing:
            log.warning("\n%s", describe(store, name))
        raise typer.Exit(1)
