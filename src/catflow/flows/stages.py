"""The roles that a member's results can have, and what users call them."""

from typing import NamedTuple

Keys = dict[str, str]  # the key of a result, by its role


class Stage(NamedTuple):
    """How the planner treats the results of one role."""

    title: str
    parent: str | None = None  # the role whose result its job takes
    is_ml: bool = False  # one job computes a whole batch, on the GPU worker
    is_optional: bool = False  # its failure fails no member
    is_threaded: bool = False  # it can use only one node


STAGES = {
    "relaxation": Stage("ML relaxation", is_ml=True),
    "ml_reference": Stage("ML energy at the reference", is_ml=True, is_optional=True),
    "predicted": Stage("DFT at the ML minimum", parent="relaxation"),
    "reference": Stage("DFT at the reference"),
    "slab": Stage("DFT of the clean slab"),
    "gas": Stage("DFT of the gas"),
    "baseline": Stage("baseline SCF", is_threaded=True),
    "on_baseline": Stage("energy on the baseline's density", "baseline", is_threaded=True),
    "self_consistent": Stage("self-consistent ladder", "baseline", is_threaded=True),
}


def failure_in(role: str, reason: str | None) -> str:
    """A reason, with the stage that it arose in."""
    return f"{STAGES[role].title}: {reason}"
