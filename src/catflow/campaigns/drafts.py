"""From a recipe to the campaigns that it asks for: one, or one for each of its variants."""

import getpass
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from catflow.campaigns.studies.interface import DEFAULT_STUDY, Draft, get_study
from catflow.core.config import read_recipe
from catflow.core.errors import InputError
from catflow.core.hashing import digest


def draft_campaigns(recipe: str, changes: Mapping[str, Any]) -> list[Draft]:
    """Read and check a recipe and its data, with values changed by their dotted keys."""
    study = get_study(str(read_recipe(recipe, changes).get("study", DEFAULT_STUDY)))
    drafts = []
    for label, own in variants(recipe, changes).items():
        draft = study.draft(recipe, own)
        name = f"{draft.name}-{label}" if label else draft.name
        drafts.append(replace(draft, name=name, identity=digest(draft.identity, getpass.getuser())))
    return drafts


def variants(recipe: str, changes: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """All changes for each of a recipe's `variants`, by label. Without any, the label is empty."""
    given = read_recipe(recipe, changes).get("variants") or {"": {}}
    if not isinstance(given, dict) or not all(isinstance(own, dict) for own in given.values()):
        raise InputError(
            f"{recipe}: variants: expected lines such as `long: {{relax.max_steps: 900}}`"
        )
    if clash := [key for own in given.values() for key in own if key in changes]:
        raise InputError(f"{recipe}: its variants set {clash[0]}, so that cannot be changed")
    return {
        str(label): {**changes, **{str(key): value for key, value in own.items()}}
        for label, own in given.items()
    }
