"""The recipe of a campaign."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from catflow.analysis.published import PUBLISHED
from catflow.campaigns.drafts import study_settings
from catflow.campaigns.engines.resources import ClusterSettings
from catflow.core.config import build
from catflow.core.errors import InputError, require_positive, unknown
from catflow.dft.qe import settings as qe
from catflow.dft.vasp import settings as vasp
from catflow.flows.dft import DFTRelaxMaker, SinglePointMaker
from catflow.flows.relax import RelaxMaker
from catflow.flows.relax_and_validate import RelaxAndValidateMaker
from catflow.potentials.checkpoint import STARTER
from catflow.relaxation.protocols import DEFAULT_PROTOCOL

CODES = {"qe": "pw.x", "vasp": "VASP"}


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
class Recipe:
    """docs/campaigns.md explains each key."""

    qe: qe.QESettings
    vasp: vasp.VaspSettings
    relax: RelaxSettings = field(default_factory=RelaxSettings)
    validate: ValidateSettings = field(default_factory=ValidateSettings)
    reference: Literal["given", "dft"] = "given"
    cluster: dict[str, Any] = field(default_factory=dict)  # only the keys that were given
    dataset: str | None = None
    name: str | None = None
    ids: list[str] = field(default_factory=list)
    sample: int | None = None
    seed: int = 0
    precision: float | None = None
    budget: int | None = None
    paper: str | None = None

    def __post_init__(self) -> None:
        require_positive(self, "sample", "precision", "budget")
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
        if self.seed < 0:
            raise InputError(f"seed cannot be negative, but is {self.seed}")
        build(ClusterSettings, self.cluster, "cluster")

    @property
    def dft(self) -> Any:
        """The settings of the code that is used, if any."""
        return getattr(self, self.validate.code, None)

    @property
    def dft_label(self) -> str:
        """For tables."""
        labels = {"qe": self.qe.preset, "vasp": f"VASP {self.vasp.preset}", "none": "none"}
        return labels[self.validate.code]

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
        validate = self.validate

        def relaxing(guide: str | None) -> DFTRelaxMaker:
            limits: dict[str, Any] = {"fmax": validate.fmax, "max_steps": validate.max_steps}
            return DFTRelaxMaker(dft=self.dft, guide=guide, **limits)

        guide = self.relax.potential if validate.continuation == "guided" else None
        return RelaxAndValidateMaker(
            relax_maker=RelaxMaker(**asdict(self.relax)),
            single_point_maker=self.dft and SinglePointMaker(dft=self.dft),
            continuation_maker=None if validate.continuation == "none" else relaxing(guide),
            reference_maker=relaxing(None) if self.reference == "dft" else None,
        )


def load_recipe(name: str, changes: Mapping[str, Any]) -> Recipe:
    """Read a recipe, with values changed by their dotted keys."""
    data = study_settings(name, changes)
    data["qe"] = qe.preset_values(data.get("qe") or {})
    data["vasp"] = vasp.preset_values(data.get("vasp") or {})
    recipe = build(Recipe, data, name)
    for key in changes:
        if (code := key.partition(".")[0]) in CODES and code != recipe.validate.code:
            raise InputError(f"{key} would have no effect: add --set validate.code={code}")
    return recipe
