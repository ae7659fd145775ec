"""What the planner needs of an engine."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

from pymongo.collection import Collection
from pymongo.errors import ConfigurationError, PyMongoError

from catflow.campaigns.store import Document, Store, unreachable
from catflow.core.errors import CatflowError, InputError

if TYPE_CHECKING:
    from catflow.dft.interface import Program
    from catflow.flows.tasks import Task

# Each takes seconds to import, so only the one in use is.
ENGINES = {
    "local": ("local", "LocalEngine"),
    "jobflow-remote": ("remote", "RemoteEngine"),
    "fireworks": ("launchpad", "FireWorksEngine"),
}
KILLED = "its job was killed (wall time, memory, a failed node, or by hand)"


class Order(NamedTuple):
    """One flow."""

    campaign: str
    flow: str  # its uuid
    tasks: Sequence["Task"]  # parents first
    tries: Sequence[int]  # how often each has failed


class Report(NamedTuple):
    """An engine's word on a job. A `waiting` one waits for its parent."""

    state: Literal["waiting", "queued", "running", "completed", "failed", "stopped"]
    reason: str = ""


class Engine(ABC):
    """An open connection to an engine."""

    address: Document  # plain values for `reopened`, and never a credential
    outputs: Collection  # in jobflow's format
    handover_seconds: float  # after which a `submit` on another machine is taken to have died
    start_hint = ""  # how to get the queue moving

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def check(self, code: "Program | None", symbols: Sequence[str]) -> None:
        """Raise an `InputError` if its workers could not run this code on these elements."""

    @abstractmethod
    def submit(self, order: Order) -> None:
        """Queue the jobs, or run them."""

    @abstractmethod
    def reports(self, jobs: Sequence[str]) -> dict[str, Report]:
        """The state of each job that it knows, once what killed processes left is mended."""

    @abstractmethod
    def withdraw(self, jobs: Sequence[str]) -> None:
        """Stop those of the jobs that have not ended."""

    @abstractmethod
    def close(self) -> None:
        """Drop the connection."""


def open_engine(store: Store, name: str, settings: Mapping[str, Any]) -> Engine:
    """Connect to an engine, with the `cluster` section of a recipe."""
    module, cls = ENGINES[name]
    try:
        return getattr(import_module(f"{__package__}.{module}"), cls)(store, settings)
    except InputError:
        raise
    except (ConfigurationError, ValueError):  # the driver's message can quote a password
        raise InputError(
            f"the MongoDB URI or options in the files of {name} are not valid"
        ) from None
    except PyMongoError as error:
        raise unreachable(f"The database of {name}", error) from None


def reopened(store: Store, address: Document) -> Engine:
    """The engine that had this `address`."""
    engine = open_engine(store, address["name"], address["settings"])
    if engine.address["queue"] != address["queue"]:
        engine.close()
        raise CatflowError(f"{address['name']} now has another database than it had then")
    return engine


def crash(message: str) -> str:
    """A reason from an exception's traceback or message."""
    lines = message.strip().splitlines() or ["no message"]
    last = next((line for line in lines[::-1] if re.match(r"[\w.]+(Error|Exception)\b", line)), "")
    cause = re.sub(r"^(\w+\.)+(?=\w+:)", "", last or lines[-1])
    return f"the job crashed: {cause.strip()[:300]}"
