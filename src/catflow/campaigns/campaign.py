"""A campaign: one recipe on a growing selection of one data set."""

import getpass
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import numpy as np
from ase.data import chemical_symbols
from pymongo.errors import DuplicateKeyError

from catflow.analysis.comparison import Comparison
from catflow.campaigns.recipe import Recipe
from catflow.campaigns.store import Document, Store, add_missing
from catflow.core.config import build
from catflow.core.errors import InputError, unknown
from catflow.core.formats import SCHEMA_VERSION
from catflow.core.hashing import digest
from catflow.core.progress import progress_bar
from catflow.datasets.listing import list_starts
from catflow.flows.relax_and_validate import Member, RelaxAndValidateMaker
from catflow.structures.checks import defect

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Draft:
    """A campaign that has been read and checked, and is not stored yet."""

    recipe: Recipe
    maker: RelaxAndValidateMaker
    name: str  # unless an unlike campaign has it
    identity: str  # a hash of the settings, the whole data set and the user
    members: dict[int, Member]  # the selection, by position in the data set
    ranks: dict[int, int]  # the place of each in the seed's random order
    symbols: list[str]  # the elements in it
    left_out: list[str]  # ids of structures that the potential was trained on


def draft_campaign(recipe: Recipe, recipe_name: str, variant: str = "") -> Draft:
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
    members, numbers = {}, set()
    with progress_bar("Planning", len(chosen), "structures") as bar:
        for index, system in zip(sorted(chosen), listing.select(sorted(chosen)), strict=True):
            members[index] = member = maker.member(system, ml_reference=bool(recipe.precision))
            if member.core_hours:
                numbers.update(system.numbers.tolist())
            elif problem := defect(system):
                log.warning("%s will count as failed: %s", system.label, problem)
            bar.update()
    if recipe.precision and not any("reference" in member.keys for member in members.values()):
        raise InputError(f"{recipe.dataset}: --precision needs references, or --set reference=dft")
    name = recipe.name or f"{Path(recipe_name).stem}-{Path(recipe.dataset).stem}"
    relax = replace(
        recipe.relax, potential=maker.relax_maker.potential, easy=maker.relax_maker.easy
    )
    return Draft(
        recipe=replace(recipe, relax=relax),
        maker=maker,
        name=f"{name}-{variant}" if variant else name,
        identity=digest(
            fingerprint,
            recipe.validation,
            listing.checksum,
            bool(recipe.precision),
            getpass.getuser(),
        ),
        members=members,
        ranks=dict(zip(order, range(len(order)), strict=True)),
        symbols=[chemical_symbols[number] for number in sorted(numbers)],
        left_out=list(seen.values()),
    )


def choose_name(store: Store, draft: Draft, is_users: bool) -> str:
    """The campaign's name. One that the user did not choose gives way to an unlike campaign's.

    A campaign only grows. Under a smaller selection it would go on computing structures that
    the plan does not show.
    """
    name = draft.name
    existing = store.campaigns.find_one({"_id": name})
    members = {member["id"] for member in store.members.find({"campaign": name}, ["id"])}
    selection = [member.id for member in draft.members.values()]
    if not existing or (existing["identity"] == draft.identity and members <= set(selection)):
        return name
    if is_users:
        raise _taken(name)
    return f"{name}-{digest(draft.identity, selection)[:6]}"


def register(store: Store, draft: Draft, name: str, engine: Document) -> None:
    """Store the campaign, or add the members that it lacks. From now on it runs on `engine`."""
    latest = {
        "recipe": asdict(draft.recipe),
        "dft": draft.recipe.dft_label,
        "left_out": len(draft.left_out),
        "engine": engine,
        "cancelled": False,
    }
    once = {
        "_id": name,
        "identity": draft.identity,
        "owner": getpass.getuser(),
        "schema_version": SCHEMA_VERSION,
        "created": datetime.now(UTC),
        "catflow_version": version("catflow"),
    }
    with suppress(DuplicateKeyError):
        store.campaigns.insert_one(once | latest)
    ours = {"_id": name, "identity": draft.identity}
    if not store.campaigns.update_one(ours, {"$set": latest}).matched_count:
        raise _taken(name)
    known = {member["id"] for member in store.members.find({"campaign": name}, ["id"])}
    _add_members(store, name, draft, {i: m for i, m in draft.members.items() if m.id not in known})


def take_up(store: Store, names: Sequence[str]) -> list[str]:
    """The named campaigns, which are then no longer cancelled; else the user's own that are not."""
    if not names:
        own = store.campaigns.find({"owner": getpass.getuser(), "cancelled": False}, ["_id"])
        return [campaign["_id"] for campaign in own.sort("created")]
    known = store.campaign_names(names)
    store.campaigns.update_many({"_id": {"$in": known}}, {"$set": {"cancelled": False}})
    return known


def stored_maker(store: Store, name: str) -> RelaxAndValidateMaker:
    """The Maker of a stored campaign."""
    return build(Recipe, store.campaign(name)["recipe"], name).maker()


def _by_id(ids: list[str], recipe: Recipe) -> dict[int, str]:
    wanted = set(recipe.ids)
    if missing := sorted(wanted.difference(ids)):
        raise InputError(f"{recipe.dataset}: {unknown('structure', missing[0], ids)}")
    return {index: name for index, name in enumerate(ids) if not wanted or name in wanted}


def _add_members(store: Store, name: str, draft: Draft, members: dict[int, Member]) -> None:
    hashes = {index: digest(member.structure) for index, member in members.items()}
    versioned = {"schema_version": SCHEMA_VERSION}
    add_missing(
        store.structures,
        (({"_id": hashes[i]}, {"packed": m.structure, **versioned}) for i, m in members.items()),
    )

    def document(index: int, member: Member) -> Document:
        return (
            versioned
            | _keys(member, hold_dft=bool(draft.recipe.precision))
            | {
                "index": index,
                "rank": draft.ranks[index],
                "atoms": member.atoms,
                "structure": hashes[index],
                "comparison": Comparison(id=member.id, status="pending").model_dump(),
                "joined": [0, None],  # the results that the comparison rests on, and the failure
            }
        )

    add_missing(
        store.members,
        (({"campaign": name, "id": m.id}, document(i, m)) for i, m in members.items()),
    )


def _keys(member: Member, hold_dft: bool) -> Document:
    """What is `held` waits for `rounds.release`."""
    if not (hold_dft and member.core_hours):
        return {"keys": member.keys, "core_hours": member.core_hours}
    ml = {role: key for role, key in member.keys.items() if role not in member.core_hours}
    dft = {role: member.keys[role] for role in member.core_hours}
    return {"keys": ml, "core_hours": {}, "held": {"keys": dft, "core_hours": member.core_hours}}


def _taken(name: str) -> InputError:
    return InputError(
        f"campaign {name!r} exists with other settings or other structures, or is another user's; "
        "choose another --name, and its results will be reused"
    )
