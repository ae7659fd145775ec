"""A campaign: one recipe on a growing selection of one data set."""

import getpass
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version

from pymongo.errors import DuplicateKeyError

from catflow.campaigns.members import add_members
from catflow.campaigns.store import Document, Store
from catflow.campaigns.studies.interface import Draft
from catflow.core.errors import InputError
from catflow.core.formats import SCHEMA_VERSION
from catflow.core.hashing import digest


def choose_name(store: Store, draft: Draft, is_users: bool) -> str:
    """The campaign's name. One that the user did not choose gives way to an unlike campaign's.

    A campaign only grows. Under a smaller selection it would go on computing structures that
    the plan does not show.
    """
    name = draft.name
    existing = store.campaigns.find_one({"_id": name})
    members = {member["id"] for member in store.members.find({"campaign": name}, ["id"])}
    selection = [member.id for member in draft.members.values()]
    is_alike = existing and existing["identity"] == draft.identity
    left_out = sorted(members - set(selection))
    if not existing or (is_alike and not left_out):
        return name
    if is_users and is_alike:
        raise InputError(
            f"campaign {name!r} can only grow, and this command leaves out its {left_out[0]}; "
            "ask for all that it has too, or choose another --name"
        )
    if is_users:
        raise _taken(name)
    return f"{name}-{digest(draft.identity, selection)[:6]}"


def register(store: Store, draft: Draft, name: str, engine: Document) -> None:
    """Store the campaign, or add the members that it lacks. From now on it runs on `engine`."""
    latest = {
        "recipe": asdict(draft.recipe),
        "dft": draft.label,
        "about": draft.about,
        "left_out": len(draft.left_out),
        "engine": engine,
        "cancelled": False,
    }
    once = {
        "_id": name,
        "study": draft.study.name,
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
    add_members(store, name, draft)


def take_up(store: Store, names: Sequence[str]) -> list[str]:
    """The named campaigns, which are then no longer cancelled; else the user's own that are not."""
    if not names:
        own = store.campaigns.find({"owner": getpass.getuser(), "cancelled": False}, ["_id"])
        return [campaign["_id"] for campaign in own.sort("created")]
    known = store.campaign_names(names)
    store.campaigns.update_many({"_id": {"$in": known}}, {"$set": {"cancelled": False}})
    return known


def _taken(name: str) -> InputError:
    return InputError(
        f"campaign {name!r} exists with other settings or other data, or is another user's; "
        "choose another --name, and its results will be reused"
    )
