"""Choosing a campaign's structures from its data set."""

import logging
from dataclasses import replace

from ase.data import chemical_symbols

from catflow.campaigns.studies.interface import Draft, Study
from catflow.campaigns.studies.validation.recipe import Recipe
from catflow.core.errors import InputError
from catflow.core.hashing import digest
from catflow.core.progress import progress_bar
from catflow.datasets.listing import list_starts
from catflow.structures.checks import defect

log = logging.getLogger(__name__)


def draft_validation(study: Study, recipe: Recipe, recipe_name: str) -> Draft:
    """Read the data set and check everything that can be checked before any work."""
    if not recipe.dataset:
        raise InputError(f"{recipe_name}: there is no data set: give --dataset")
    maker = recipe.maker()
    fingerprint = maker.relax_maker.fingerprint
    listing, trained_on = list_starts(recipe.dataset), maker.relax_maker.networks.trained_on
    wanted = recipe.named(listing.ids)
    seen = {i: name for i, name in wanted.items() if listing.adslabs[i] in trained_on}
    if len(seen) == len(wanted):
        raise InputError(
            f"{recipe.dataset}: the potential was trained or selected on all of these structures"
        )
    if seen:
        first = listing.systems[next(iter(seen))].label
        log.warning(
            "%d left out, as the potential was trained on them; the first is %s", len(seen), first
        )
    order = recipe.order(len(listing.ids))
    chosen = [i for i in order if i in wanted and i not in seen][: recipe.sample]
    members, numbers = {}, set()
    with progress_bar("Planning", len(chosen), "structures") as bar:
        for index, system in zip(sorted(chosen), listing.select(sorted(chosen)), strict=True):
            member = maker.member(system, ml_reference=bool(recipe.precision))
            members[index] = member._replace(is_held=bool(recipe.precision))
            if member.core_hours:
                numbers.update(system.numbers.tolist())
            elif problem := defect(system):
                log.warning("%s will count as failed: %s", system.label, problem)
            bar.update()
    if recipe.precision and not any("reference" in member.keys for member in members.values()):
        raise InputError(f"{recipe.dataset}: --precision needs references, or --set reference=dft")
    name = recipe.campaign_name(recipe_name)
    relax = replace(
        recipe.relax, potential=maker.relax_maker.potential, easy=maker.relax_maker.easy
    )
    return Draft(
        study=study,
        recipe=replace(recipe, relax=relax),
        maker=maker,
        name=name,
        identity=digest(fingerprint, recipe.validation, listing.checksum, bool(recipe.precision)),
        members=members,
        label=recipe.dft_label,
        program=recipe.dft,
        symbols=[chemical_symbols[number] for number in sorted(numbers)],
        quota=recipe.budget,
        ranks=dict(zip(order, range(len(order)), strict=True)),
        left_out=list(seen.values()),
    )
