"""A screening's plan, as users read it."""

import shlex

from catflow.campaigns.studies.interface import Draft, Estimate
from catflow.campaigns.studies.periodic import CONTINUATIONS
from catflow.campaigns.studies.screening.draft import settings_line
from catflow.campaigns.studies.screening.recipe import Recipe
from catflow.flows.screen_adsorption import ScreenAdsorptionMaker
from catflow.potentials.description import describe_potential
from catflow.structures.gases import equation

MAX_LINES = 12


def plan_lines(draft: Draft, work: Estimate) -> dict[str, str]:
    """What would be computed, and how."""
    recipe: Recipe = draft.recipe
    assert isinstance(draft.maker, ScreenAdsorptionMaker)
    name, rules = recipe.relax.potential, recipe.screen
    command = shlex.join(["catflow", "evaluate", "--dataset", "id", "--potential", name])
    groups = [m.group for m in draft.members.values() if "relaxation" in m.keys]
    random = len(set(groups)) * rules.random_sites
    references = work.missing["slab"] + work.missing["gas"]
    lines = {
        "Slabs": _clipped(draft.about["slabs"]),
        "Reactions": _clipped([equation(*reaction) for reaction in draft.about["reactions"]]),
        **({"Binding": _clipped(draft.about["binding"])} if draft.about["binding"] else {}),
        "Placements": f"{len(groups) - random} on distinct sites and {random} on random ones",
        "Potential": "\n".join(describe_potential(name, draft.maker.relax_maker.networks, command)),
        "DFT": settings_line(recipe) if recipe.dft else "none",
    }
    if recipe.dft:
        lines["Candidates"] = (
            f"{CONTINUATIONS[recipe.validate.continuation]} at the lowest {rules.top_k} distinct "
            f"minima of each slab and adsorbate\nup to {rules.spares} more, at further cost, in "
            "place of those that fail or turn anomalous"
        )
    return lines | {
        "To compute": f"{work.missing['relaxation']} relaxations, and DFT for {references} "
        f"references and up to {work.missing['predicted']} candidates, {work.cost}",
        "Jobs": f"{work.ml_jobs} ML and up to {work.dft_jobs} DFT",
    }


def _clipped(lines: list[str]) -> str:
    more = len(lines) - MAX_LINES
    return "\n".join(lines[:MAX_LINES] + [f"and {more} more"] * (more > 0))
