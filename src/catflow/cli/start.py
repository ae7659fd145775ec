"""Starting the campaigns of a recipe: one, or one for each of its variants."""

import logging
import shlex
import sys
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import typer

from catflow.campaigns import planner
from catflow.campaigns.campaign import choose_name, register
from catflow.campaigns.drafts import draft_campaigns
from catflow.campaigns.engines.interface import Engine, open_engine
from catflow.campaigns.store import Store, has_store, open_store
from catflow.campaigns.studies.interface import Draft, Estimate
from catflow.cli.campaigns import finish
from catflow.core import programs
from catflow.core.errors import InputError

log = logging.getLogger(__name__)

CONFIRM_ABOVE = 1000  # core-hours
LABEL_WIDTH = 15


class Start:
    """Campaigns that have been read and checked."""

    def __init__(self, recipe: str, changes: Mapping[str, Any], retry_failed: bool) -> None:
        self.drafts = draft_campaigns(recipe, changes)
        self.is_named, self.is_demo = "name" in changes, recipe == "demo"
        self.retry_failed = retry_failed

    def rehearse(self) -> None:
        """Print the plans. It needs no database, no engine and no program."""
        with open_store() if has_store() else nullcontext() as store:
            for draft in self.drafts:
                name = choose_name(store, draft, self.is_named) if store else draft.name
                work = planner.estimate(store, name, draft, self.retry_failed)
                print(describe_plan(name, draft, work))

    def go(self, engine_name: str, is_confirmed: bool, waits: bool) -> None:
        """Submit, and print the table if that was all or if it `waits` for the end."""
        if self.is_demo:
            programs.setup()
        if engine_name == "local":  # elsewhere, only a worker may have the device that it needs
            for draft in self.drafts:
                draft.maker.load_models()
        with open_store() as store:
            names = [choose_name(store, draft, self.is_named) for draft in self.drafts]
            engines = self._checked_engines(store, engine_name)
            self._show_plans(store, names, is_confirmed)
            for name, draft, engine in zip(names, self.drafts, engines, strict=True):
                register(store, draft, name, engine.address)
            if engines[0].start_hint:
                log.info(engines[0].start_hint)
            if waits:
                planner.run_to_end(store, names, self.retry_failed)
            elif sum(planner.advance(store, name, self.retry_failed) for name in names):
                dashes = ["--"] if names[0].startswith("-") else []
                command = shlex.join(["catflow", "advance", "--watch", *dashes, *names])
                print(f"Submitted. To retry failures and get the table: {command}")
                return
            try:
                finish(store, names)
            finally:
                if self.is_demo:
                    from catflow.campaigns.results import write_reports

                    print(f"\nReport: {write_reports(store, names)[0]}")

    def _checked_engines(self, store: Store, name: str) -> list[Engine]:
        engines = []
        for draft in self.drafts:
            with open_engine(store, name, draft.recipe.cluster) as engine:
                engine.check(draft.program, draft.symbols)
            engines.append(engine)
        return engines

    def _show_plans(self, store: Store, names: list[str], is_confirmed: bool) -> None:
        core_hours = 0.0
        for name, draft in zip(names, self.drafts, strict=True):
            work = planner.estimate(store, name, draft, self.retry_failed)
            log.info(describe_plan(name, draft, work))
            core_hours += work.core_hours
        if core_hours > CONFIRM_ABOVE and not is_confirmed:
            if not sys.stdin.isatty():
                raise InputError(
                    f"this plan needs over {CONFIRM_ABOVE:,} core-hours; confirm with --yes"
                )
            typer.confirm("Go ahead?", abort=True)


def describe_plan(name: str, draft: Draft, work: Estimate) -> str:
    """What would be computed, how, and at what cost."""
    under_way = f", and {work.under_way} that are under way" * bool(work.under_way)
    reused = f"{work.reused} results{under_way}"
    lines = {"Campaign": name, **draft.study.plan(draft, work), "Reused": reused}
    indent = "\n" + " " * LABEL_WIDTH
    return "".join(
        f"{label:<{LABEL_WIDTH}}{indent.join(text.splitlines())}\n" for label, text in lines.items()
    )
