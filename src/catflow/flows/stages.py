"""The roles that results have in a comparison, and what users call them."""

STAGES = {
    "relaxation": "ML relaxation",
    "ml_reference": "ML energy at the reference",
    "predicted": "DFT at the ML minimum",
    "reference": "DFT at the reference",
}
ML_ROLES = ("relaxation", "ml_reference")


def failure_in(role: str, reason: str | None) -> str:
    """A reason, with the stage that it arose in."""
    return f"{STAGES[role]}: {reason}"
