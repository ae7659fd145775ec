"""The recipe of a campaign."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

from catflow.analysis.published import PUBLISHED
from catflow.campaigns.studies.periodic import PeriodicRecipe, build_recipe
from catflow.campaigns.studies.recipe import study_settings
from catflow.core.errors import InputError, require_positive, unknown
from catflow.flows.dft import SinglePointMaker
from catflow.flows.relax import RelaxMaker
from catflow.flows.relax_and_validate import RelaxAndValidateMaker


@dataclass(frozen=True)
class Recipe(PeriodicRecipe):
    """docs/campaigns.md explains each key."""

    reference: Literal["given", "dft"] = "given"
    precision: float | None = None
    budget: int | None = None
    paper: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "precision", "budget")
        if self.paper and self.paper not in PUBLISHED:
            raise InputError(f"paper: {unknown('experiment', self.paper, PUBLISHED)}")
        if self.budget and not self.precision:
            raise InputError(
                "a budget limits --precision; to validate a fixed number, use --sample"
            )
        wants_dft = (
            self.precision or self.reference == "dft" or self.validate.continuation != "none"
        )
        if wants_dft and not self.dft:
            raise InputError("a precision, a continuation or reference=dft needs a validate.code")

    @property
    def validation(self) -> tuple[Any, ...]:
        """All that the DFT results depend on, as plain values."""
        return (
            self.dft and asdict(self.dft),
            self.validate.continuation,
            self.validate.fmax,
            self.reference,
        )

    def maker(self) -> RelaxAndValidateMaker:
        """The Maker with these settings."""
        return RelaxAndValidateMaker(
            relax_maker=RelaxMaker(**asdict(self.relax)),
            single_point_maker=self.dft and SinglePointMaker(dft=self.dft),
            continuation_maker=None if self.validate.continuation == "none" else self.at_minimum(),
            reference_maker=self.relaxing() if self.reference == "dft" else None,
        )


def load_recipe(name: str, changes: Mapping[str, Any]) -> Recipe:
    """Read a recipe, with values changed by their dotted keys."""
    return build_recipe(Recipe, study_settings(name, changes), name, changes)
