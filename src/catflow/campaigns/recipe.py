"""The recipe of a campaign."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from catflow.core.config import build, read_recipe
from catflow.core.errors import InputError, require_positive
from catflow.dft.qe.settings import QESettings, preset_values
from catflow.flows.relax import RelaxMaker
from catflow.flows.relax_and_validate import RelaxAndValidateMaker
from catflow.flows.single_point import SinglePointMaker
from catflow.potentials.checkpoint import STARTER
from catflow.relaxation.protocols import DEFAULT_PROTOCOL


@dataclass(frozen=True)
class RelaxSettings:
    """The options of `catflow relax`."""

    potential: str = STARTER
    easy: str | None = None
    protocol: str = DEFAULT_PROTOCOL
    max_steps: int | None = None
    fmax: float | None = None


@dataclass(frozen=True)
class Recipe:
    """docs/campaigns.md explains each key."""

    qe: QESettings
    relax: RelaxSettings = field(default_factory=RelaxSettings)
    dataset: str | None = None
    name: str | None = None
    ids: list[str] = field(default_factory=list)
    sample: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        require_positive(self, "sample")
        if self.seed < 0:
            raise InputError(f"seed cannot be negative, but is {self.seed}")

    def maker(self) -> RelaxAndValidateMaker:
        """The Maker with these settings."""
        return RelaxAndValidateMaker(
            relax_maker=RelaxMaker(**asdict(self.relax)),
            single_point_maker=SinglePointMaker(qe=self.qe),
        )


def load_recipe(name: str, changes: Mapping[str, Any]) -> Recipe:
    """Read a recipe, with values changed by their dotted keys."""
    data = read_recipe(name, changes)
    data["qe"] = preset_values(data.get("qe") or {})
    return build(Recipe, data, name)
