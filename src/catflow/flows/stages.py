"""The roles that results have in a comparison, and what users call them."""

STAGES = {
    "relaxation": "ML relaxation",
    "predicted": "DFT at the ML minimum",
    "reference": "DFT at the reference",
}


def failure_in(role: str, reason: str | None) -> str:
    """A reason, with the stage that it arose in."""
    return f"{STAGES[role]}: {reason}"
