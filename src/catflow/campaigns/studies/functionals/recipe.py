"""The recipe of a benchmark of functionals."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from catflow.campaigns.studies.recipe import CampaignRecipe, study_settings
from catflow.core.config import build
from catflow.core.errors import require_positive
from catflow.datasets.molecular.sets import SETS
from catflow.dft.molecular.settings import MolecularSettings
from catflow.flows.benchmark_functionals import BenchmarkFunctionalsMaker


@dataclass(frozen=True)
class Recipe(CampaignRecipe):
    """docs/functionals.md explains each key."""

    baseline: str = BenchmarkFunctionalsMaker.baseline
    functional: str = BenchmarkFunctionalsMaker.functional
    self_consistent: bool = True
    pyscf: MolecularSettings = field(default_factory=MolecularSettings)
    max_atoms: int | None = None
    show: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "max_atoms")

    def maker(self) -> BenchmarkFunctionalsMaker:
        """The Maker with these settings."""
        return BenchmarkFunctionalsMaker(
            baseline=self.baseline,
            functional=self.functional,
            self_consistent=self.self_consistent,
            settings=self.pyscf,
        )


def load_recipe(name: str, changes: Mapping[str, Any]) -> Recipe:
    """Read a recipe, with values changed by their dotted keys. A named set has its own basis."""
    data = study_settings(name, changes)
    if isinstance(section := data.get("pyscf") or {}, dict):
        named = SETS.get(str(data.get("dataset")).lower())
        basis = section.get("basis") or (named.basis if named else MolecularSettings.basis)
        data["pyscf"] = section | {"basis": basis}
    return build(Recipe, data, name)
