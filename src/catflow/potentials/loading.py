"""From what a user calls a potential to its force field and Easy Potential."""

import re
from dataclasses import replace
from os.path import exists
from pathlib import Path
from typing import Any

from catflow.core.errors import InputError, unknown
from catflow.potentials.checkpoint import (
    CARD,
    STARTER,
    Checkpoint,
    Potential,
    load_potential,
    potential_folder,
)
from catflow.potentials.families import FAMILIES
from catflow.potentials.outside import given_model, named_model
from catflow.potentials.specs import Spec, parse_spec

NO_EASY = "none"
IMPORT_PATH = re.compile(r"\w+([.:]\w+)+|.+\.py:\w+")

# A name, a folder, a `Potential`, an ASE calculator or a TorchSim model; None is the starter.
PotentialLike = Any


def get_potential(potential: PotentialLike = None, easy: str | Path | None = None) -> Potential:
    """Any potential. `easy` replaces its own Easy Potential, which an outside model lacks."""
    found: Potential
    if isinstance(potential, Potential):
        found = potential
    elif not isinstance(potential, str | Path | None):
        found = Potential(given_model(potential))
    elif spec := _outside_spec(potential):
        found = Potential(named_model(spec))
    else:
        found = load_potential(potential)
    return found if easy is None else replace(found, easy=_load_easy(easy))


def display_name(potential: PotentialLike) -> str:
    """What the user called it, or the class of the object that they gave."""
    is_named = isinstance(potential, str | Path | None)
    return str(potential or STARTER) if is_named else type(potential).__name__


def portable_name(potential: PotentialLike) -> str:
    """Text that names the same potential in another folder and another process."""
    if not isinstance(potential, str | Path):
        raise InputError(
            f"a job cannot hold a {type(potential).__name__} object; "
            "name it by import path, as in ase.calculators.emt:EMT(asap_cutoff=True)"
        )
    spec = _outside_spec(potential)
    return str(spec.absolute()) if spec else portable_folder(potential)


def portable_folder(name: str | Path) -> str:
    """The absolute path of a checkpoint's folder, unless it has a reserved name."""
    return str(name if name in (STARTER, NO_EASY) else potential_folder(name).absolute())


def _outside_spec(name: str | Path | None) -> Spec | None:
    """None for the starter and for folders. A short name wins over a folder, which is ./name."""
    if not isinstance(name, str) or name == STARTER:
        return None
    if name not in FAMILIES and exists(potential_folder(name)):  # noqa: PTH110 (for any length)
        return None
    spec = parse_spec(name)
    if spec.target in FAMILIES or IMPORT_PATH.fullmatch(spec.target):
        return spec
    raise InputError(
        f"{unknown('potential', spec.target, [STARTER, *FAMILIES])} "
        "(or give a checkpoint's folder, or an import path such as ase.calculators.emt:EMT)"
    )


def _load_easy(name: str | Path) -> Checkpoint | None:
    if name == NO_EASY:
        return None
    folder = potential_folder(name)
    for candidate in (folder / "easy", folder):
        if (candidate / CARD).exists() and (
            found := Checkpoint.load(candidate)
        ).objective == "easy":
            return found
    raise InputError(
        f"easy {name}: neither {STARTER!r}, {NO_EASY!r} nor a folder with an Easy Potential"
    )
