"""What the recipes share whose campaigns relax slabs with a potential and then ask pw.x or VASP."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from catflow.campaigns.studies.recipe import CampaignRecipe
from catflow.core.config import build
from catflow.core.errors import InputError, require_positive
from catflow.dft.presets import DEFAULT_PRESET
from catflow.dft.qe import settings as qe
from catflow.dft.vasp import settings as vasp
from catflow.flows.dft import DFTRelaxMaker, SinglePointMaker
from catflow.potentials.checkpoint import STARTER
from catflow.relaxation.protocols import DEFAULT_PROTOCOL

CODES = {"qe": "pw.x", "vasp": "VASP"}
CONTINUATIONS = {
    "none": "a single point",
    "guided": "a guided continuation",
    "native": "a continuation by the code's own optimiser",
}


@dataclass(frozen=True)
class RelaxSettings:
    """The options of `catflow relax`."""

    potential: str = STARTER
    easy: str | None = None
    protocol: str = DEFAULT_PROTOCOL
    max_steps: int | None = None
    fmax: float | None = None
    trajectory: bool = False


@dataclass(frozen=True)
class ValidateSettings:
    """What DFT does at the ML minimum. The limits hold for every DFT relaxation."""

    code: Literal["qe", "vasp", "none"] = "qe"
    continuation: Literal["none", "guided", "native"] = "none"
    fmax: float = DFTRelaxMaker.fmax
    max_steps: int = DFTRelaxMaker.max_steps

    def __post_init__(self) -> None:
        require_positive(self, "fmax", "max_steps")


@dataclass(frozen=True)
class PeriodicRecipe(CampaignRecipe):
    """docs/campaigns.md explains each key."""

    qe: qe.QESettings
    vasp: vasp.VaspSettings
    relax: RelaxSettings = field(default_factory=RelaxSettings)
    validate: ValidateSettings = field(default_factory=ValidateSettings)

    @property
    def dft(self) -> Any:
        """The settings of the code that is used, if any."""
        return getattr(self, self.validate.code, None)

    @property
    def dft_label(self) -> str:
        """For tables."""
        labels = {"qe": self.qe.preset, "vasp": f"VASP {self.vasp.preset}", "none": "none"}
        return labels[self.validate.code]

    def relaxing(self, guide: str | None = None) -> DFTRelaxMaker:
        """A DFT relaxation within the recipe's limits."""
        fmax, max_steps = self.validate.fmax, self.validate.max_steps
        return DFTRelaxMaker(dft=self.dft, guide=guide, fmax=fmax, max_steps=max_steps)

    def at_minimum(self) -> SinglePointMaker | None:
        """What DFT does at an ML minimum."""
        if not self.dft or self.validate.continuation == "none":
            return self.dft and SinglePointMaker(dft=self.dft)
        is_guided = self.validate.continuation == "guided"
        return self.relaxing(self.relax.potential if is_guided else None)


R = TypeVar("R", bound=PeriodicRecipe)


def build_recipe(
    cls: type[R],
    data: Mapping[str, Any],
    name: str,
    changes: Mapping[str, Any],
    preset: str = DEFAULT_PRESET,
) -> R:
    """Fill in the presets, over the study's usual `preset`, and check the recipe called `name`."""
    codes = {
        "qe": qe.preset_values(data.get("qe") or {}, preset),
        "vasp": vasp.preset_values(data.get("vasp") or {}, preset),
    }
    recipe = build(cls, {**data, **codes}, name)
    for key in changes:
        if (code := key.partition(".")[0]) in CODES and code != recipe.validate.code:
            raise InputError(f"{key} would have no effect: add --set validate.code={code}")
    return recipe
