"""A campaign's plan, as users read it."""

import shlex

from catflow.analysis.precision import sample_needed
from catflow.campaigns.studies.interface import Draft, Estimate
from catflow.campaigns.studies.periodic import CODES, CONTINUATIONS
from catflow.campaigns.studies.validation.recipe import Recipe
from catflow.flows.relax_and_validate import RelaxAndValidateMaker
from catflow.potentials.description import describe_potential


def plan_lines(draft: Draft, work: Estimate) -> dict[str, str]:
    """What would be computed, and how."""
    recipe: Recipe = draft.recipe
    assert isinstance(draft.maker, RelaxAndValidateMaker)
    relax, networks = recipe.relax, draft.maker.relax_maker.networks
    potential = describe_potential(relax.potential, networks, _evaluate_command(recipe))
    easy = relax.easy or relax.potential
    first = f"after the Easy Potential of {easy}" if networks.easy else "with no Easy Potential"
    dft_jobs = f"at most {work.dft_jobs}" if recipe.precision else work.dft_jobs
    return {
        "Structures": f"{len(draft.members)} of {recipe.dataset}",
        "Potential": "\n".join(potential),
        "Protocol": f"{relax.protocol}, {first}",
        **_validation(recipe),
        "To compute": f"{work.missing['relaxation']} relaxations and {dft_jobs} DFT calculations, "
        + work.cost,
        "Jobs": f"{work.ml_jobs} ML and {dft_jobs} DFT",
    }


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
