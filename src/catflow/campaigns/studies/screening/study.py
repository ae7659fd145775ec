"""The study, as the planner and the commands see it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from catflow.campaigns.store import Document, Store
from catflow.campaigns.studies.interface import Draft, Estimate, Study, View
from catflow.flows.tasks import Member, TaskMaker

if TYPE_CHECKING:
    from catflow.analysis.pages import Page


class Screening(Study):
    """A member is a placement, a clean slab or a gas molecule, and its outcome an `Outcome`."""

    name = "screen_adsorption"

    def draft(self, recipe: str, changes: Mapping[str, Any]) -> Draft:
        from catflow.campaigns.studies.screening.draft import draft_screening
        from catflow.campaigns.studies.screening.recipe import load_recipe

        return draft_screening(self, load_recipe(recipe, changes), recipe)

    def plan(self, draft: Draft, work: Estimate) -> dict[str, str]:
        from catflow.campaigns.studies.screening.plan import plan_lines

        return plan_lines(draft, work)

    def maker(self, campaign: Document) -> TaskMaker:
        from catflow.campaigns.studies.screening.recipe import Recipe
        from catflow.core.config import build

        return build(Recipe, campaign["recipe"], campaign["_id"]).maker()

    def pending(self, member: Member) -> Document:
        """A reference has nothing under way until the first candidates are known."""
        held = {} if "relaxation" in member.keys else {"status": "held"}
        return super().pending(member) | held

    def outcome(self, member: Member, results: Mapping[str, Any]) -> Document:
        from catflow.flows.screening_outcomes import outcome_of

        return outcome_of(member, results).model_dump()

    def next_round(self, store: Store, campaign: str) -> list[str]:
        from catflow.campaigns.studies.screening.results import next_round

        return next_round(store, campaign)

    def summarise(self, store: Store, campaign: str) -> None:
        from catflow.campaigns.studies.screening.results import store_summary

        store_summary(store, campaign)

    def table(self, store: Store, campaigns: Sequence[str], style: str, view: View) -> str:
        from catflow.analysis.screening.tables import Detail, table_text
        from catflow.campaigns.studies.screening.results import stored

        detail: Detail = "placements" if view.per_structure else "minima" if view.full else "best"
        return table_text([stored(store, name).results for name in campaigns], style, detail)

    def report(self, store: Store, campaigns: Sequence[str]) -> "Page":
        from catflow.campaigns.studies.screening.report import report_page

        return report_page(store, campaigns)

    def export(self, store: Store, campaigns: Sequence[str], folder: Path) -> list[Path]:
        from catflow.campaigns.studies.screening.export import write_export

        return write_export(store, campaigns, folder)
