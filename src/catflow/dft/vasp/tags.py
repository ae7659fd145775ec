"""INCAR tags: their values, and which of them an energy depends on."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from catflow.core.errors import InputError

Tags = dict[str, Any]  # by upper-case name; each value is a bool, a number or text

# How the SCF and the optimiser get there. Only these and PARALLEL may be changed by a remedy.
STEERING = frozenset(
    {"ALGO", "IALGO", "ISEARCH", "TIME", "EDIFF", "NELM", "NELMIN", "NELMDL", "NBANDS"}
    | {"IMIX", "AMIX", "BMIX", "AMIN", "AMIX_MAG", "BMIX_MAG", "MAXMIX"}
    | {"IBRION", "POTIM", "NFREE", "SMASS"}
)
PARALLEL = frozenset({"KPAR", "NCORE", "NPAR", "NSIM", "LPLANE", "LSCALAPACK", "LSCALU"})
RESERVED = {
    name: reason
    for names, reason in {
        ("ISPIN", "MAGMOM"): "set `spin: true` instead",
        ("LDIPOL", "IDIPOL", "DIPOL"): "set `dipole: true` instead",
        ("KSPACING", "KGAMMA"): "the mesh follows from `kpoint_length`",
        ("NSW", "EDIFFG"): "it follows from a relaxation's `max_steps` and `fmax`",
        ("ISIF",): "the cell stays fixed",
        ("ISTART", "ICHARG", "LWAVE", "LCHARG"): "catflow manages the restart files",
        ("LDAUL", "LDAUU", "LDAUJ"): "the order of the elements differs between structures",
    }.items()
    for name in names
}


def users_tags(tags: Mapping[str, Any]) -> Tags:
    """Typed values under upper-case names. A tag that is null is left to VASP's default."""
    named = {name.upper(): value for name, value in tags.items()}
    if reserved := sorted(named.keys() & RESERVED):
        raise InputError(f"incar.{reserved[0]} cannot be set: {RESERVED[reserved[0]]}")
    return {name: _typed(name, value) for name, value in named.items() if value is not None}


def physical(tags: Tags) -> Tags:
    """The tags of the Hamiltonian. One that is not known to be harmless counts."""
    return folded({name: tags[name] for name in tags.keys() - STEERING - PARALLEL})


def folded(tags: Tags) -> Tags:
    """In one order and one case, for hashing."""
    return {k: v.upper() if isinstance(v, str) else v for k, v in sorted(tags.items())}


def incar_text(tags: Tags) -> str:
    """The INCAR file."""
    return "".join(
        f"{name} = {f'.{value}.'.upper() if isinstance(value, bool) else value}\n"
        for name, value in tags.items()
    )


def _typed(name: str, value: Any) -> bool | float | str:
    text = str(value).strip()
    if not re.fullmatch(r"[\w.+* -]+", text) or not re.fullmatch(r"\w+", name):
        raise InputError(f"incar.{name} must be a number, true, false or words, not {value!r}")
    word = text.strip(".").lower()
    if word in ("true", "false") or (name.startswith("L") and word in ("t", "f")):
        return word.startswith("t")
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return int(number) if number.is_integer() else number
    return text
