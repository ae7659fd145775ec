"""Members as they are stored, and their results."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from catflow.campaigns.store import Document, Store, add_missing
from catflow.campaigns.studies.interface import Draft
from catflow.core.chunks import chunks
from catflow.core.formats import SCHEMA_VERSION
from catflow.core.hashing import digest
from catflow.flows.stages import Keys
from catflow.flows.tasks import Member

FIELDS = ["id", "structure", "atoms", "keys", "core_hours", "group", "about"]  # for `restored`
Results = dict[str, Any]  # a member's document for each role, or None where there is none yet


def add_members(store: Store, campaign: str, draft: Draft) -> None:
    """Store those of the draft's members that the campaign lacks."""
    known = {member["id"] for member in store.members.find({"campaign": campaign}, ["id"])}
    new = {index: member for index, member in draft.members.items() if member.id not in known}
    hashes = {index: digest(member.structure) for index, member in new.items()}
    versioned = {"schema_version": SCHEMA_VERSION}
    add_missing(
        store.structures,
        (({"_id": hashes[i]}, {"packed": m.structure, **versioned}) for i, m in new.items()),
    )

    def document(index: int, member: Member) -> Document:
        return {
            **versioned,
            **_keys(member),
            "study": draft.study.name,
            "index": index,
            "rank": draft.ranks.get(index, index),
            "atoms": member.atoms,
            "group": member.group,
            "about": member.about,
            "structure": hashes[index],
            "comparison": draft.study.pending(member),
            "joined": [0, None],  # the results that the comparison rests on, and the failure
        }

    add_missing(
        store.members,
        (({"campaign": campaign, "id": m.id}, document(i, m)) for i, m in new.items()),
    )


def restored(store: Store, documents: Sequence[Document]) -> list[Member]:
    """The members of documents that have the `FIELDS`, with the keys released so far."""
    structures = store.find_structures(document["structure"] for document in documents)
    members = (Member(**{field: document[field] for field in FIELDS}) for document in documents)
    return [member._replace(structure=structures[member.structure]) for member in members]


def with_results(store: Store, documents: Sequence[Document]) -> Iterator[tuple[Member, Results]]:
    """The same members, each with its results."""
    stored = store.find_results(key for member in documents for key in member["keys"].values())
    return ((member, _parsed(member.keys, stored)) for member in restored(store, documents))


def members_results(
    store: Store, campaign: str, ids: Iterable[str]
) -> Iterator[tuple[Member, Results]]:
    """The members with these ids, in that order, each with its results."""
    for chunk in chunks(ids, 500):
        which = {"campaign": campaign, "id": {"$in": chunk}}
        found = {member["id"]: member for member in store.members.find(which, FIELDS)}
        yield from with_results(store, [found[name] for name in chunk])


def outcomes(store: Store, campaign: str) -> list[Document]:
    """Each member's outcome as of the last `join`, in the order of the data set."""
    members = store.members.find({"campaign": campaign}, {"comparison": 1, "index": 1, "_id": 0})
    return [member["comparison"] for member in sorted(members, key=lambda m: m["index"])]


def _parsed(keys: Keys, stored: Mapping[str, Document]) -> Results:
    from catflow.flows.results import parse_result

    return {r: parse_result(stored[key]) if key in stored else None for r, key in keys.items()}


def _keys(member: Member) -> Document:
    """What is `held` waits for `rounds.release`."""
    if not (member.is_held and member.core_hours):
        return {"keys": member.keys, "core_hours": member.core_hours}
    ml = {role: key for role, key in member.keys.items() if role not in member.core_hours}
    dft = {role: member.keys[role] for role in member.core_hours}
    return {"keys": ml, "core_hours": {}, "held": {"keys": dft, "core_hours": member.core_hours}}
