"""The study, as the planner and the commands see it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from catflow.analysis.formats import save_csv
from catflow.analysis.functionals import tables
from catflow.campaigns.store import Document, Store
from catflow.campaigns.studies.functionals.outcomes import species_outcome, stored_benchmark
from catflow.campaigns.studies.interface import Draft, Estimate, Study, View
from catflow.core.formats import SCHEMA_VERSION
from catflow.core.paths import safe_name
from catflow.flows.tasks import Member, TaskMaker

if TYPE_CHECKING:
    from catflow.analysis.pages import Page


class Functionals(Study):
    """A member is a species, so it is computed once however many reactions use it."""

    name = "benchmark_functionals"

    def draft(self, recipe: str, changes: Mapping[str, Any]) -> Draft:
        from catflow.campaigns.studies.functionals.draft import draft_benchmark
        from catflow.campaigns.studies.functionals.recipe import load_recipe

        return draft_benchmark(self, load_recipe(recipe, changes), recipe)

    def plan(self, draft: Draft, work: Estimate) -> dict[str, str]:
        recipe, about = draft.recipe, draft.about
        ladder = f", and self-consistently by {', '.join(recipe.pyscf.strategies)}"
        return {
            "Data": f"{len(about['reactions'])} reactions and {len(draft.members)} species "
            f"of {about['data']}",
            "Functionals": f"{recipe.baseline}; {recipe.functional} on its density"
            + ladder * recipe.self_consistent,
            "Basis": f"{recipe.pyscf.basis}, {'exact' if recipe.pyscf.exact else 'density-fitted'}",
            "To compute": f"{work.dft_jobs} PySCF calculations, {work.cost}",
        }

    def maker(self, campaign: Document) -> TaskMaker:
        from catflow.campaigns.studies.functionals.recipe import Recipe
        from catflow.core.config import build

        return build(Recipe, campaign["recipe"], campaign["_id"]).maker()

    def outcome(self, member: Member, results: Mapping[str, Any]) -> Document:
        return species_outcome(member, results).model_dump()

    def summarise(self, store: Store, campaign: str) -> None:
        errors = list(tables.error_records(stored_benchmark(store, campaign)))
        summary = {"schema_version": SCHEMA_VERSION, "errors": errors}
        store.summaries.replace_one({"_id": campaign}, summary, upsert=True)

    def table(self, store: Store, campaigns: Sequence[str], style: str, view: View) -> str:
        benchmarks = [stored_benchmark(store, name) for name in campaigns]
        return tables.table_text(benchmarks, style, view.full, view.per_structure)

    def report(self, store: Store, campaigns: Sequence[str]) -> "Page":
        from catflow.campaigns.studies.functionals.report import report_page

        return report_page(store, [stored_benchmark(store, name) for name in campaigns])

    def export(self, store: Store, campaigns: Sequence[str], folder: Path) -> list[Path]:
        from catflow.datasets.output import check_not_input

        written = []
        for benchmark in (stored_benchmark(store, name) for name in campaigns):
            parts = {"species": tables.species_records, "reactions": tables.reaction_records}
            for part, records in list(parts.items())[: 1 + bool(benchmark.reactions)]:
                written.append(folder / f"{safe_name(benchmark.name)}-{part}.csv")
                check_not_input(written[-1], store.datasets())
                save_csv(written[-1], records(benchmark))
        return written
