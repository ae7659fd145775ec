"""The keys that the recipes of all studies have."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from catflow.campaigns.engines.resources import ClusterSettings
from catflow.core.config import build, read_recipe
from catflow.core.errors import InputError, require_positive, unknown


@dataclass(frozen=True, kw_only=True)
class CampaignRecipe:
    """docs/campaigns.md explains each key."""

    cluster: dict[str, Any] = field(default_factory=dict)  # only the keys that were given
    dataset: str | None = None
    name: str | None = None
    ids: list[str] = field(default_factory=list)
    sample: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        require_positive(self, "sample")
        if self.seed < 0:
            raise InputError(f"seed cannot be negative, but is {self.seed}")
        build(ClusterSettings, self.cluster, "cluster")

    def campaign_name(self, recipe: str) -> str:
        """The one that was given, or else one from the names of the recipe and the data set."""
        data = Path(self.dataset or "")
        return self.name or f"{Path(recipe).stem}-{data.stem or Path.cwd().name}"

    def named(self, ids: Sequence[str], kind: str = "structure") -> dict[int, str]:
        """Those of a data set's `ids` that are asked for, by their positions."""
        wanted = set(self.ids)
        if missing := sorted(wanted.difference(ids)):
            raise InputError(f"{self.dataset}: {unknown(kind, missing[0], ids)}")
        return {index: name for index, name in enumerate(ids) if not wanted or name in wanted}

    def order(self, count: int) -> list[int]:
        """A sample is the start of this, so a larger one with the same seed holds the smaller."""
        return np.random.default_rng(self.seed).permutation(count).tolist()


def study_settings(recipe: str, changes: Mapping[str, Any]) -> dict[str, Any]:
    """A recipe without the keys that choose its study and its variants."""
    data = read_recipe(recipe, changes)
    return {key: value for key, value in data.items() if key not in ("study", "variants")}
