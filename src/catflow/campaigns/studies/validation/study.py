"""The study, as the planner and the commands see it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from catflow.analysis.comparison import Comparison
from catflow.campaigns.store import Document, Store
from catflow.campaigns.studies.interface import DEFAULT_STUDY, Draft, Estimate, Study, View
from catflow.flows.tasks import Member, TaskMaker

if TYPE_CHECKING:
    from catflow.analysis.pages import Page


class Validation(Study):
    """A member is a structure, and its outcome a `Comparison`."""

    name = DEFAULT_STUDY
    views = View._fields

    def draft(self, recipe: str, changes: Mapping[str, Any]) -> Draft:
        from catflow.campaigns.studies.validation.draft import draft_validation
        from catflow.campaigns.studies.validation.recipe import load_recipe

        return draft_validation(self, load_recipe(recipe, changes), recipe)

    def plan(self, draft: Draft, work: Estimate) -> dict[str, str]:
        from catflow.campaigns.studies.validation.plan import plan_lines

        return plan_lines(draft, work)

    def maker(self, campaign: Document) -> TaskMaker:
        from catflow.campaigns.studies.validation.recipe import Recipe
        from catflow.core.config import build

        return build(Recipe, campaign["recipe"], campaign["_id"]).maker()

    def pending(self, member: Member) -> Document:
        return Comparison(id=member.id, status="pending").model_dump()

    def outcome(self, member: Member, results: Mapping[str, Any]) -> Document:
        from catflow.flows.packing import unpack
        from catflow.flows.pairing import compare

        return compare(unpack(member.structure), results).model_dump()

    def next_round(self, store: Store, campaign: str) -> list[str]:
        from catflow.campaigns.studies.validation.rounds import next_round

        return next_round(store, campaign)

    def summarise(self, store: Store, campaign: str) -> None:
        from catflow.campaigns.studies.validation.summaries import store_summary

        store_summary(store, campaign)

    def table(self, store: Store, campaigns: Sequence[str], style: str, view: View) -> str:
        from catflow.campaigns.studies.validation.summaries import table

        return table(store, campaigns, style, view)

    def report(self, store: Store, campaigns: Sequence[str]) -> "Page":
        from catflow.campaigns.studies.validation.report import report_page

        return report_page(store, campaigns)

    def export(self, store: Store, campaigns: Sequence[str], folder: Path) -> list[Path]:
        from catflow.campaigns.studies.validation.export import write_export

        return write_export(store, campaigns, folder)
