"""Choosing a campaign's reactions, and with them its species."""

from dataclasses import asdict, replace

from catflow.campaigns.studies.functionals.recipe import Recipe
from catflow.campaigns.studies.interface import Draft, Study
from catflow.core.errors import InputError, unknown
from catflow.core.hashing import digest
from catflow.datasets.molecular.reactions import load_reactions
from catflow.datasets.molecular.sets import SETS, ReactionSet
from catflow.dft.molecular.installation import PySCF
from catflow.flows.molecular import ALGORITHM_VERSION


def draft_benchmark(study: Study, recipe: Recipe, recipe_name: str) -> Draft:
    """Read the data set and check everything that can be checked before any SCF."""
    if not recipe.dataset:
        raise InputError(f"{recipe_name}: there is no data set: give --dataset, such as tmd60")
    maker, whole = recipe.maker(), load_reactions(recipe.dataset)
    recipe = replace(recipe, baseline=maker.baseline, functional=maker.functional)
    # What can be chosen: reactions, or in a set without any, species.
    units = {r.name: list(r.coefficients) for r in whole.reactions}
    units = units or {name: [name] for name in whole.species}
    chosen = _chosen(units, whole, recipe)
    needed = {name for unit in chosen for name in units[unit]}
    if strays := sorted(set(recipe.show) - needed):
        raise InputError(f"show: {unknown('species', strays[0], needed)}")
    members = {
        index: maker.member(species)._replace(about={"symbols": species.symbols})
        for index, species in enumerate(whole.species.values())
        if species.name in needed
    }
    settings = maker.baseline, maker.functional, recipe.self_consistent, asdict(recipe.pyscf)
    # Without coefficients and references, so that those can be corrected.
    everything = units, [asdict(species) for species in whole.species.values()]
    return Draft(
        study=study,
        recipe=recipe,
        maker=maker,
        name=recipe.campaign_name(recipe_name),
        identity=digest(ALGORITHM_VERSION, settings, everything),
        members=members,
        label=recipe.pyscf.basis,
        program=PySCF([maker.functional]),
        symbols=[],
        about={
            "data": _description(recipe, len(chosen), len(units)),
            "reactions": [asdict(r) for r in whole.reactions if r.name in chosen],
        },
    )


def _chosen(units: dict[str, list[str]], whole: ReactionSet, recipe: Recipe) -> set[str]:
    wanted = recipe.named(list(units), "reaction" if whole.reactions else "species")
    order = [wanted[index] for index in recipe.order(len(units)) if index in wanted]
    sizes = {unit: max(len(whole.species[s].symbols) for s in units[unit]) for unit in order}
    if not (small := [unit for unit in order if sizes[unit] <= (recipe.max_atoms or sizes[unit])]):
        raise InputError(f"max_atoms leaves nothing: it must be at least {min(sizes.values())}")
    return set(small[: recipe.sample])


def _description(recipe: Recipe, chosen: int, total: int) -> str:
    data = str(recipe.dataset)
    data = data.lower() if data.lower() in SETS else data
    if chosen == total:
        return data
    limit = f", of up to {recipe.max_atoms} atoms" if recipe.max_atoms else ""
    return f"{data} (catflow's own subset of its {total}{limit})"
