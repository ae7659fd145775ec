"""A campaign's plan, as users read it."""

import shlex

from catflow.analysis.precision import sample_needed
from catflow.campaigns.campaign import Draft
from catflow.campaigns.planner import Estimate
from catflow.campaigns.recipe import CODES, Recipe
from catflow.potentials.description import describe_potential

CONTINUATIONS = {
    "none": "a single point",
    "guided": "a guided continuation",
    "native": "a continuation by the code's own optimiser",
}


def describe_plan(name: str, draft: Draft, work: Estimate) -> str:
    """What would be computed, how, and at what cost."""
    recipe, relax, networks = draft.recipe, draft.recipe.relax, draft.maker.relax_maker.networks
    potential = describe_potential(relax.potential, networks, _evaluate_command(recipe))
    easy = relax.easy or relax.potential
    first = f"after the Easy Potential of {easy}" if networks.easy else "with no Easy Potential"
    cost = f"{work.core_hours:,.0f}" if work.core_hours >= 10 else f"{work.core_hours:.2g}"
    dft_jobs = f"at most {work.dft_jobs}" if recipe.precision else work.dft_jobs
    lines = {
        "Campaign": name,
        "Structures": f"{len(draft.members)} of {recipe.dataset}",
        "Potential": f"\n{'':<15}".join(potential),
        "Protocol": f"{relax.protocol}, {first}",
        **_validation(recipe),
        "To compute": f"{work.relaxations} relaxations and {dft_jobs} DFT calculations, "
        f"roughly {cost} core-hours",
        "Jobs": f"{work.ml_jobs} ML and {dft_jobs} DFT",
        "Reused": f"{work.reused} results"
        + f", and {work.under_way} that are under way" * bool(work.under_way),
    }
    return "".join(f"{label:<15}{text}\n" for label, text in lines.items())


def _validation(recipe: Recipe) -> dict[str, str]:
    if not recipe.dft:
        return {"DFT": "none"}
    lines = {
        "DFT": f"{CODES[recipe.validate.code]}, preset {recipe.dft.preset}",
        "Validation": f"{CONTINUATIONS[recipe.validate.continuation]} at the ML minimum"
        + ", against a full DFT relaxation" * (recipe.reference == "dft"),
    }
    if recipe.precision:
        pilot = sample_needed([], None, None, recipe.precision, recipe.budget)
        rounds = f"a pilot of up to {pilot} structures, then as many as it takes"
        lines["Precision"] = f"±{recipe.precision:g} eV, from {rounds}"
    return lines


def _evaluate_command(recipe: Recipe) -> str:
    options = {
        "--dataset": recipe.dataset,
        "--potential": recipe.relax.potential,
        "--easy": recipe.relax.easy,
        "--protocol": recipe.relax.protocol,
        "--sample": recipe.sample,
    }
    words = [str(word) for option in options.items() if option[1] for word in option]
    return shlex.join(["catflow", "evaluate", *words])
