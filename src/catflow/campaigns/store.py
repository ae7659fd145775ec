"""The MongoDB collections. docs/campaigns.md describes their documents."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from itertools import islice
from typing import Any

from pymongo import MongoClient
from pymongo.errors import CollectionInvalid, ConfigurationError, PyMongoError

from catflow.campaigns.mongod import PrivateServer
from catflow.core.errors import CatflowError, InputError, one_line, unknown
from catflow.flows.documents import SCHEMA_VERSION

Document = dict[str, Any]

# `journal` is what keeps an acknowledged write through a crash.
CLIENT_OPTIONS: dict[str, Any] = {"journal": True, "serverSelectionTimeoutMS": 10_000}
COMPARISONS_VIEW = [
    {"$replaceWith": {"$mergeObjects": [{"campaign": "$campaign"}, "$comparison"]}},
]


class Store:
    """An open database."""

    def __init__(self, client: MongoClient, uri: str, is_shared: bool) -> None:
        self.uri, self.is_shared = uri, is_shared
        self.database = database = client.get_default_database("catflow")
        self.outputs = database["outputs"]  # jobflow's
        self.results = database["results"]
        self.campaigns = database["campaigns"]
        self.members = database["members"]
        self.attempts = database["attempts"]
        self.summaries = database["summaries"]
        version = (database["meta"].find_one("schema") or {}).get("schema_version")
        if version is None:
            self._create()
        elif version > SCHEMA_VERSION:
            raise InputError(f"the database has format {version}, which needs a newer catflow")

    def campaign(self, name: str) -> Document:
        """The campaign's document."""
        if found := self.campaigns.find_one({"_id": name}):
            return found
        raise InputError(unknown("campaign", name, self.campaign_names()))

    def campaign_names(self, chosen: Sequence[str] = ()) -> list[str]:
        """The `chosen` names, each of which must exist; without any, all, oldest first."""
        if chosen:
            return [self.campaign(name)["_id"] for name in chosen]
        return [found["_id"] for found in self.campaigns.find({}, ["_id"]).sort("created")]

    def find_results(
        self, keys: Iterable[str], fields: list[str] | None = None
    ) -> dict[str, Document]:
        """The stored results among `keys`; with `fields`, only those parts of them."""
        return {
            found["_id"]: found
            for chunk in chunks(keys)
            for found in self.results.find({"_id": {"$in": chunk}}, fields)
        }

    def add_result(self, result: Document) -> None:
        """Store a result, unless its key has one: the first one wins."""
        self.results.update_one({"_id": result["key"]}, {"$setOnInsert": result}, upsert=True)

    def _create(self) -> None:
        self.outputs.create_index([("uuid", 1), ("index", 1)])
        self.members.create_index([("campaign", 1), ("id", 1)], unique=True)
        self.members.create_index([("campaign", 1), ("comparison.status", 1)])
        self.attempts.create_index([("state", 1), ("job", 1)])
        # No two processes can take on the same key.
        self.attempts.create_index("key", unique=True, partialFilterExpression={"state": "running"})
        with suppress(CollectionInvalid):  # an interrupted or simultaneous command has made it
            self.database.create_collection(
                "comparisons", viewOn="members", pipeline=COMPARISONS_VIEW
            )
        version = {"schema_version": SCHEMA_VERSION}
        self.database["meta"].update_one({"_id": "schema"}, {"$set": version}, upsert=True)


def shared_uri() -> str | None:
    """The URI of a shared server, if the user has chosen one."""
    return os.environ.get("CATFLOW_MONGO_URI") or None


def has_store() -> bool:
    """Whether there is a database yet."""
    return bool(shared_uri()) or PrivateServer().exists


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
            cause = one_line(error).partition(", Timeout")[0]
            raise CatflowError(f"MongoDB at {without_secrets(uri)}: {cause}") from None


def chunks(items: Iterable[Any], size: int = 5000) -> Iterator[list[Any]]:
    """Lists short enough for one query or write."""
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk
