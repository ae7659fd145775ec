"""Relaxation protocols: which network, which optimiser, and when to stop."""

from dataclasses import dataclass, replace
from typing import Any

from catflow.core.errors import InputError, require_positive, unknown
from catflow.potentials.architecture import Precision
from catflow.potentials.checkpoint import Objective, Potential

DEFAULT_PROTOCOL = "two_stage"


@dataclass(frozen=True)
class Stage:
    """Move until no free atom's force exceeds `fmax`, or for `max_steps` steps.

    `fmax` is in eV/Å for the ML-FF, and in Å for the Easy Potential, whose force is the way to
    the minimum. `optimiser` is a name in `OPTIMISERS`, or any optax transformation: its
    parameters are one structure's displacements (atoms, 3) from the start of the stage.
    """

    model: Objective
    optimiser: Any
    max_steps: int
    fmax: float
    precision: Precision = "float32"  # of a GNS's matrix products
    keep_frames: bool = False  # the geometry of every force call, which takes the host each step

    def __post_init__(self) -> None:
        require_positive(self, "fmax")


@dataclass(frozen=True)
class Protocol:
    """Stages in order. The last is the ML-FF's, and decides the status."""

    stages: tuple[Stage, ...]
    # Leave a structure alone if the last stage would accept it as it is.
    skip_relaxed: bool = False
    # Run without the Easy Potential's stage if the potential has none.
    easy_optional: bool = False
    max_steps: int | None = None  # of all stages together

    def __post_init__(self) -> None:
        if not self.stages or self.stages[-1].model != "force_field":
            raise InputError("a protocol must end with a stage of the force field")
        if self.max_steps is not None and self.max_steps < 0:
            raise InputError(f"max_steps cannot be negative, but is {self.max_steps}")


_REFINE = Stage("force_field", "lbfgs", 300, 0.03)
_TWO_STAGE = Protocol(
    (Stage("easy", "descent", 2, 0.05), _REFINE), skip_relaxed=True, easy_optional=True
)
_PAPER_EASY = Stage("easy", "adamw", 50, 0.03)

PROTOCOLS = {
    "two_stage": _TWO_STAGE,
    "two_stage_bfloat16": replace(
        _TWO_STAGE, stages=tuple(replace(s, precision="bfloat16") for s in _TWO_STAGE.stages)
    ),
    "mlff": Protocol((_REFINE,)),
    "paper_mlff": Protocol((Stage("force_field", "adamw", 1000, 0.005),)),
    "paper_two_stage": Protocol((_PAPER_EASY, Stage("force_field", "adamw", 100, 0.03))),
    "paper_two_stage_long": Protocol((_PAPER_EASY, Stage("force_field", "adamw", 950, 0.03))),
}


def fit_together(
    potential: Potential,
    protocol: str | Protocol,
    max_steps: int | None = None,
    fmax: float | None = None,
) -> tuple[Potential, Protocol]:
    """The part of the potential that the protocol uses, and the protocol fitted to it."""
    protocol = get_protocol(protocol, potential.easy is not None, max_steps, fmax)
    uses_easy = any(stage.model == "easy" for stage in protocol.stages)
    return (potential if uses_easy else replace(potential, easy=None)), protocol


def get_protocol(
    protocol: str | Protocol,
    has_easy: bool,
    max_steps: int | None = None,
    fmax: float | None = None,
) -> Protocol:
    """Look a protocol up, fit it to a potential, and change its limits if any are given."""
    if isinstance(protocol, str):
        if protocol not in PROTOCOLS:
            raise InputError(unknown("protocol", protocol, PROTOCOLS))
        protocol = PROTOCOLS[protocol]
    *early, last = protocol.stages
    if not has_easy and any(stage.model == "easy" for stage in early):
        if not protocol.easy_optional:
            raise InputError(
                "this protocol needs an Easy Potential, and the potential has none; "
                "choose one with `easy`, as in --easy starter"
            )
        early = [stage for stage in early if stage.model != "easy"]
    if fmax is not None:
        last = replace(last, fmax=fmax)
    if max_steps is not None:
        last, protocol = replace(last, max_steps=max_steps), replace(protocol, max_steps=max_steps)
    return replace(protocol, stages=(*early, last))
