"""A campaign: one recipe on a growing selection of one data set."""

import logging
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import numpy as np
from pymongo import UpdateOne

from catflow.analysis.comparison import Comparison
from catflow.campaigns.recipe import Recipe
from catflow.campaigns.store import Store, chunks
from catflow.core.config import build
from catflow.core.errors import InputError, unknown
from catflow.core.hashing import digest
from catflow.datasets.listing import list_starts
from catflow.flows.documents import SCHEMA_VERSION, SystemDoc
from catflow.flows.relax_and_validate import Keys, RelaxAndValidateMaker
from catflow.structures.checks import defect
from catflow.structures.system import System

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Draft:
    """A campaign that has been read and checked, and is not stored yet."""

    recipe: Recipe
    maker: RelaxAndValidateMaker
    default_name: str
    identity: str  # a hash of the settings and the whole data set
    systems: dict[int, System]  # the selection, by position in the data set
    keys: list[Keys]
    left_out: list[str]  # ids of structures that the potential was trained on


def draft_campaign(recipe: Recipe, recipe_name: str) -> Draft:
    """Read the data set and check everything that can be checked before any work."""
    if not recipe.dataset:
        raise InputError(f"{recipe_name}: there is no data set: give --dataset")
    maker = recipe.maker()
    fingerprint = maker.relax_maker.fingerprint
    listing, trained_on = list_starts(recipe.dataset), maker.relax_maker.networks.trained_on
    wanted = _by_id(listing.ids, recipe)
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
    # A larger sample with the same seed contains the smaller one.
    order = np.random.default_rng(recipe.seed).permutation(len(listing.ids)).tolist()
    chosen = [i for i in order if i in wanted and i not in seen][: recipe.sample]
    systems = {index: listing.systems[index] for index in sorted(chosen)}
    keys = maker.keys(list(systems.values()))
    for system, roles in zip(systems.values(), keys, strict=True):
        if "predicted" not in roles:
            log.warning("%s will count as failed: %s", system.label, defect(system))
    relax = replace(
        recipe.relax, potential=maker.relax_maker.potential, easy=maker.relax_maker.easy
    )
    return Draft(
        recipe=replace(recipe, relax=relax),
        maker=maker,
        default_name=f"{Path(recipe_name).stem}-{Path(recipe.dataset).stem}",
        identity=digest(fingerprint, asdict(recipe.qe), listing.checksum),
        systems=systems,
        keys=keys,
        left_out=list(seen.values()),
    )


def choose_name(store: Store, draft: Draft, is_users: bool) -> str:
    """The campaign's name. One that the user did not choose gives way to an unlike campaign's.

    A campaign only grows. Under a smaller selection it would go on computing structures that
    the plan does not show.
    """
    name = draft.recipe.name or draft.default_name
    existing = store.campaigns.find_one({"_id": name})
    members = {member["id"] for member in store.members.find({"campaign": name}, ["id"])}
    selection = [system.id for system in draft.systems.values()]
    if not existing or (existing["identity"] == draft.identity and members <= set(selection)):
        return name
    if is_users:
        raise InputError(
            f"campaign {name!r} exists with other settings or other structures; "
            "choose another --name, and its results will be reused"
        )
    return f"{name}-{digest(draft.identity, selection)[:6]}"


def register(store: Store, draft: Draft, name: str) -> None:
    """Store the campaign, or add to it the members that it lacks."""
    once = {
        "schema_version": SCHEMA_VERSION,
        "created": datetime.now(UTC),
        "catflow_version": version("catflow"),
    }
    latest = {"recipe": asdict(draft.recipe), "left_out": len(draft.left_out)}
    store.campaigns.update_one(
        {"_id": name, "identity": draft.identity},
        {"$setOnInsert": once, "$set": latest},
        upsert=True,
    )
    members = (
        {
            "schema_version": SCHEMA_VERSION,
            "index": index,
            "structure": SystemDoc.of(system).model_dump(),
            "keys": keys,
            "comparison": Comparison(id=system.id, status="pending").model_dump(),
        }
        for (index, system), keys in zip(draft.systems.items(), draft.keys, strict=True)
    )
    for chunk in chunks(members, 500):
        store.members.bulk_write(
            [
                UpdateOne(
                    {"campaign": name, "id": m["structure"]["id"]}, {"$setOnInsert": m}, upsert=True
                )
                for m in chunk
            ]
        )


def stored_maker(store: Store, name: str) -> RelaxAndValidateMaker:
    """The Maker of a stored campaign."""
    return build(Recipe, store.campaign(name)["recipe"], name).maker()


def _by_id(ids: list[str], recipe: Recipe) -> dict[int, str]:
    wanted = set(recipe.ids)
    if missing := sorted(wanted.difference(ids)):
        raise InputError(f"{recipe.dataset}: {unknown('structure', missing[0], ids)}")
    return {index: name for index, name in enumerate(ids) if not wanted or name in wanted}
