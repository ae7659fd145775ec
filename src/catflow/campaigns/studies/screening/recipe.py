"""The recipe of a screening."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from catflow.analysis.screening.candidates import Rules
from catflow.campaigns.studies.periodic import PeriodicRecipe, build_recipe
from catflow.campaigns.studies.recipe import study_settings
from catflow.core.errors import InputError
from catflow.dft.presets import ADSORPTION_PRESET
from catflow.flows.relax import RelaxMaker
from catflow.flows.screen_adsorption import ScreenAdsorptionMaker
from catflow.structures.facets import Cut
from catflow.structures.gases import Gases


@dataclass(frozen=True)
class Recipe(PeriodicRecipe):
    """docs/screening.md explains each key."""

    adsorbates: list[str] = field(default_factory=list)
    binding: dict[str, list[int]] = field(default_factory=dict)
    cut: Cut = field(default_factory=Cut)
    screen: Rules = field(default_factory=Rules)
    gas: Gases = field(default_factory=Gases)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.cut.miller and self.cut != Cut():
            raise InputError("the keys under `cut` have no effect without --miller")

    def maker(self) -> ScreenAdsorptionMaker:
        """The Maker with these settings."""
        return ScreenAdsorptionMaker(
            relax_maker=RelaxMaker(**asdict(self.relax)),
            dft_maker=self.at_minimum(),
            reference_maker=self.relaxing(),
            rules=self.screen,
            gases=self.gas,
            seed=self.seed,
        )


def load_recipe(name: str, changes: Mapping[str, Any]) -> Recipe:
    """Read a recipe, with values changed by their dotted keys."""
    data = study_settings(name, changes)
    if isinstance(validate := data.get("validate") or {}, dict):
        data["validate"] = {"continuation": "guided"} | validate
    _listed(data, "adsorbates")
    _listed(data.get("screen"), "allow")
    _listed(data.get("cut"), "terminations")
    _listed(data.get("binding"))
    if isinstance(cut := data.get("cut"), dict) and "miller" in cut:
        cut["miller"] = _facets(cut["miller"])
    return build_recipe(Recipe, data, name, changes, ADSORPTION_PRESET)


def _listed(section: Any, *keys: str) -> None:
    """One value stands for a list of one. Without `keys`, that goes for all of them."""
    for key in (keys or section) if isinstance(section, dict) else ():
        if isinstance(section.get(key), str | int):
            section[key] = [section[key]]


def _facets(miller: Any) -> list[str]:
    """A facet is 111 or [1, 1, 1], and may come alone or in a list."""

    def is_one(value: Any) -> bool:
        return len(value) in (3, 4) and all(isinstance(i, int) and abs(i) < 10 for i in value)

    facets = miller if isinstance(miller, list) and not is_one(miller) else [miller]
    return [
        " ".join(map(str, f)) if isinstance(f, list) else str(f) for f in facets if f is not None
    ]
