"""What a Maker tells the planner: the results that are wanted, and the jobs that give them."""

from collections.abc import Container, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from catflow.flows.stages import Keys

if TYPE_CHECKING:
    from jobflow import Job

OTHER_VERSION = "the worker has another catflow or potential than the one that made the plan"


class Member(NamedTuple):
    """One structure or molecule of a campaign, and the results that its outcome needs."""

    id: str
    structure: str  # as its jobs take it
    atoms: int
    keys: Keys
    core_hours: dict[str, float]  # roughly, for each role that takes DFT
    is_held: bool = False  # its DFT waits until its study chooses it for a round
    group: str = ""  # the held members with which it shares a quota
    about: Mapping[str, Any] | None = None  # plain values that its study wants stored with it


class Task(NamedTuple):
    """A job, and what a planner needs to know of it."""

    job: "Job"
    role: str
    outputs: dict[str, Any]  # a reference to the result of each key
    atoms: int
    core_hours: float = 0.0
    parent: str | None = None  # the uuid of the job that it waits for


class TaskMaker(Protocol):
    """A Maker whose jobs can be made for some of its keys only."""

    def keys_now(self, member: Member) -> Keys:
        """A stored member's keys, worked out anew."""

    def tasks(
        self, members: Sequence[Member], wanted: Container[str], parents: Mapping[str, Any]
    ) -> list[Task]:
        """Jobs for the `wanted` keys, parents first. `parents` has stored documents, by key."""

    def load_models(self) -> None:
        """Raise an `InputError` if this process could not load the jobs' models."""
