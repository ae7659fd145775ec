"""What differs between kinds of campaign. Planner, store and engines serve them all alike."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from catflow.campaigns.store import Document, Store
from catflow.core.errors import InputError, unknown
from catflow.flows.tasks import Member, TaskMaker

if TYPE_CHECKING:
    from catflow.analysis.pages import Page
    from catflow.dft.interface import Program

DEFAULT_STUDY = "relax_and_validate"
# By a recipe's `study` key: the package, whose module `study` has the class.
STUDIES = {
    DEFAULT_STUDY: ("validation", "Validation"),
    "screen_adsorption": ("screening", "Screening"),
    "benchmark_functionals": ("functionals", "Functionals"),
}


@dataclass(frozen=True, kw_only=True)
class Draft:
    """A campaign that has been read and checked, and is not stored yet."""

    study: "Study"
    recipe: Any  # a dataclass with a `cluster` section
    maker: TaskMaker
    name: str  # unless an unlike campaign has it
    identity: str  # a hash of the settings and the whole data set, but not of the selection
    members: dict[int, Member]  # the selection, by position in the data set
    label: str  # of the DFT settings, for tables
    program: "Program | None"  # which the CPU worker must have
    symbols: list[str]  # the elements that it must be able to compute
    quota: int | None = None  # how many held members of each group the plan counts; None is all
    ranks: dict[int, int] = field(default_factory=dict)  # their order for that, if not by position
    left_out: list[str] = field(default_factory=list)  # ids that the potential was trained on
    about: Document = field(default_factory=dict)  # plain values to be stored with the campaign


class Estimate(NamedTuple):
    """What a draft would cost, with the whole quota of its held members."""

    missing: Mapping[str, int]  # results, by role
    ml_jobs: int
    dft_jobs: int
    core_hours: float
    reused: int
    under_way: int

    @property
    def cost(self) -> str:
        """For a plan."""
        hours = f"{self.core_hours:,.0f}" if self.core_hours >= 10 else f"{self.core_hours:.2g}"
        return f"roughly {hours} core-hours"


class View(NamedTuple):
    """The options of `catflow table`, of which at most one is set."""

    full: bool = False
    by: str | None = None
    paired: bool = False
    per_structure: bool = False


class Study(ABC):
    """It holds no state. Its module imports little, so that `catflow table` starts quickly."""

    name: ClassVar[str]
    views: ClassVar[tuple[str, ...]] = ("full", "per_structure")  # those that it has

    @abstractmethod
    def draft(self, recipe: str, changes: Mapping[str, Any]) -> Draft:
        """Read a recipe and its data, and check everything that can be checked before any work."""

    @abstractmethod
    def plan(self, draft: Draft, work: Estimate) -> dict[str, str]:
        """What would be computed and how, as lines by their labels."""

    @abstractmethod
    def maker(self, campaign: Document) -> TaskMaker:
        """The Maker of a stored campaign."""

    def pending(self, member: Member) -> Document:
        """The outcome of a member that has no result yet."""
        return {"id": member.id, "status": "pending", "reason": None, **(member.about or {})}

    @abstractmethod
    def outcome(self, member: Member, results: Mapping[str, Any]) -> Document:
        """What a member's documents amount to. `results` has None for a role still to come.

        Any `status` but `pending` and `failed` is final, unless the member is held and released.
        """

    def next_round(self, store: Store, campaign: str) -> list[str]:
        """The ids of the held members to release. It is asked when no member is pending."""
        return []

    @abstractmethod
    def summarise(self, store: Store, campaign: str) -> None:
        """Put a finished campaign's figures in `store.summaries`."""

    @abstractmethod
    def table(self, store: Store, campaigns: Sequence[str], style: str, view: View) -> str:
        """The campaigns' figures, from the outcomes as they are stored."""

    @abstractmethod
    def report(self, store: Store, campaigns: Sequence[str]) -> "Page":
        """The same as a page. It is called within `figures.style()`."""

    @abstractmethod
    def export(self, store: Store, campaigns: Sequence[str], folder: Path) -> list[Path]:
        """Write files for other programs, and return their paths."""


@cache
def get_study(name: str) -> Study:
    """The study that a recipe or a stored campaign names."""
    if name not in STUDIES:
        raise InputError(unknown("study", name, STUDIES))
    package, cls = STUDIES[name]
    return getattr(import_module(f"{__package__}.{package}.study"), cls)()


def study_of(store: Store, campaign: str) -> Study:
    """The study of a stored campaign."""
    return get_study(store.campaign(campaign, ["study"])["study"])
