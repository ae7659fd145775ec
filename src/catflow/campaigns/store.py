"""The MongoDB collections. docs/campaigns.md describes their documents."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from pymongo import MongoClient, UpdateOne
from pymongo.collection import Collection
from pymongo.errors import CollectionInvalid, ConfigurationError, PyMongoError

from catflow.campaigns.mongod import PrivateServer
from catflow.core.chunks import chunks
from catflow.core.errors import CatflowError, InputError, one_line, unknown
from catflow.core.formats import SCHEMA_VERSION
from catflow.core.paths import home_dir

Document = dict[str, Any]

# `journal` is what keeps an acknowledged write through a crash.
CLIENT_OPTIONS: dict[str, Any] = {"journal": True, "serverSelectionTimeoutMS": 10_000}
# The members' outcomes, flat, for users' own queries: each view has those of one study.
VIEWS = {
    "comparisons": "relax_and_validate",
    "placements": "screen_adsorption",
    "species": "benchmark_functionals",
}
FLAT = {"$replaceWith": {"$mergeObjects": [{"campaign": "$campaign"}, "$comparison"]}}
UNSETTLED = {"comparison.status": {"$in": ["pending", "failed"]}}  # members that may yet change
HELD = {"held": {"$exists": True}}  # members whose DFT waits for a round
STATUS_INDEX = [("_id", 1), ("status", 1)]  # it answers `statuses` without reading a document


class Store:
    """An open database."""

    def __init__(self, client: MongoClient, uri: str, is_shared: bool) -> None:
        self.uri, self.is_shared = uri, is_shared
        self.database = database = client.get_default_database("catflow")
        self.outputs = database["outputs"]  # jobflow's
        self.results = database["results"]
        self.campaigns = database["campaigns"]
        self.members = database["members"]
        self.structures = database["structures"]
        self.submissions = database["submissions"]
        self.attempts = database["attempts"]
        self.summaries = database["summaries"]
        version = (database["meta"].find_one("schema") or {}).get("schema_version")
        if version is None:
            self._create()
        elif version > SCHEMA_VERSION:
            raise InputError(f"the database has format {version}, which needs a newer catflow")

    def campaign(self, name: str, fields: list[str] | None = None) -> Document:
        """The campaign's document; with `fields`, only those parts of it."""
        if found := self.campaigns.find_one({"_id": name}, fields):
            return found
        raise InputError(unknown("campaign", name, self.campaign_names()))

    def campaign_names(self, chosen: Sequence[str] = ()) -> list[str]:
        """The `chosen` names, each of which must exist; without any, all, oldest first."""
        if chosen:
            return [self.campaign(name)["_id"] for name in chosen]
        return [found["_id"] for found in self.campaigns.find({}, ["_id"]).sort("created")]

    def datasets(self) -> list[str]:
        """What all campaigns were read from, which no export may overwrite."""
        return list(filter(None, self.campaigns.distinct("recipe.dataset")))

    def find_results(
        self, keys: Iterable[str], fields: list[str] | None = None
    ) -> dict[str, Document]:
        """The stored results among `keys`; with `fields`, only those parts of them."""
        return {
            found["_id"]: found
            for chunk in among(keys)
            for found in self.results.find({"_id": chunk}, fields)
        }

    def statuses(self, keys: Iterable[str]) -> dict[str, str]:
        """The status of each stored result among `keys`."""
        return {
            found["_id"]: found["status"]
            for chunk in among(keys)
            for found in self.results.find({"_id": chunk}, ["status"], hint=STATUS_INDEX)
        }

    def add_results(self, results: Iterable[Document]) -> None:
        """Store each result unless its key has one: the first one wins."""
        add_missing(self.results, (({"_id": result["key"]}, result) for result in results))

    def find_structures(self, hashes: Iterable[str]) -> dict[str, str]:
        """Members' structures, packed."""
        return {
            found["_id"]: found["packed"]
            for chunk in among(hashes)
            for found in self.structures.find({"_id": chunk})
        }

    def _create(self) -> None:
        self.outputs.create_index([("uuid", 1), ("index", 1)])
        self.members.create_index([("campaign", 1), ("id", 1)], unique=True)
        self.members.create_index([("campaign", 1), ("comparison.status", 1)])
        self.results.create_index(STATUS_INDEX)
        for index in ("job", ["key", "state"], ["state", "campaign", "created"]):
            self.attempts.create_index(index)
        self.attempts.create_index(["campaign", "open"], partialFilterExpression={"open": True})
        # No two processes can take on the same key.
        self.attempts.create_index("key", unique=True, partialFilterExpression={"state": "running"})
        for view, study in VIEWS.items():
            with suppress(CollectionInvalid):  # an interrupted or simultaneous command has made it
                pipeline = [{"$match": {"study": study}}, FLAT]
                self.database.create_collection(view, viewOn="members", pipeline=pipeline)
        version = {"schema_version": SCHEMA_VERSION}
        self.database["meta"].update_one({"_id": "schema"}, {"$set": version}, upsert=True)


def shared_uri() -> str | None:
    """The URI of a shared server, if the user has chosen one."""
    if given := os.environ.get("CATFLOW_MONGO_URI"):
        return given
    return saved_uri().read_text().strip() if saved_uri().exists() else None


def saved_uri() -> Path:
    """Where `catflow cluster init` keeps the URI, so that no later command misses the server."""
    return home_dir() / "mongo_uri"


def has_store() -> bool:
    """Whether there is a database yet."""
    return bool(shared_uri()) or PrivateServer().exists


def existing_store() -> AbstractContextManager[Store]:
    """Like `open_store`, but it makes no new database."""
    if not has_store():
        raise InputError(f"there are no campaigns in {home_dir()} yet; try `catflow demo`")
    return open_store()


def without_secrets(uri: str) -> str:
    """A URI fit for printing: no user, no password, and no options, which can hold more."""
    return re.sub(r"//.*@", "//***@", uri).partition("?")[0]


@contextmanager
def open_store() -> Iterator[Store]:
    """Open the shared database, or else the private one."""
    shared = shared_uri()
    with nullcontext(shared) if shared else PrivateServer().session() as uri:
        try:
            client: MongoClient = MongoClient(uri, **CLIENT_OPTIONS)
        except (ConfigurationError, ValueError):
            # The library's message can quote the password.
            raise InputError("CATFLOW_MONGO_URI is not a valid MongoDB URI") from None
        try:
            with client:
                yield Store(client, uri, is_shared=bool(shared))
        except PyMongoError as error:
            raise unreachable(f"MongoDB at {without_secrets(uri)}", error) from None


def unreachable(server: str, error: PyMongoError) -> CatflowError:
    """The driver's error, without the details that it appends."""
    cause = re.split(", Timeout|, full error", one_line(error))[0]
    return CatflowError(f"{server}: {cause}")


def among(items: Iterable[Any], size: int = 5000) -> Iterator[Document]:
    """`$in` conditions that together cover the items, each short enough for one query."""
    return ({"$in": chunk} for chunk in chunks(items, size))


def add_missing(collection: Collection, pairs: Iterable[tuple[Document, Document]]) -> None:
    """For each unique filter and its document, insert the two unless the filter has a match."""
    changes = (UpdateOne(which, {"$setOnInsert": rest}, upsert=True) for which, rest in pairs)
    for chunk in chunks(changes, 1000):
        collection.bulk_write(chunk, ordered=False)
