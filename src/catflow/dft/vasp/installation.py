"""What a run needs on this machine: VASP, its POTCARs, and the extra `vasp`."""

import logging
import os
import shutil
import warnings
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from catflow.core.allocation import launcher, ranks
from catflow.core.errors import InputError, install_command, one_line, unknown
from catflow.dft.vasp.settings import VaspSettings

if TYPE_CHECKING:
    from pymatgen.io.vasp import Potcar

log = logging.getLogger(__name__)


def check(settings: VaspSettings, symbols: Sequence[str]) -> str:
    """Name the VASP that would run these elements, or say what is missing."""
    if not has_extra():
        raise InputError(f"running VASP needs atomate2: {install_command('vasp')}")
    check_tags(settings)
    vasp = executable()
    _warn_of_other_releases(potcar(settings, sorted(set(symbols))), settings.potcar_functional)
    return f"{vasp} on {ranks()} ranks" if launcher() else f"{vasp} on 1 rank"


def has_extra() -> bool:
    """Whether atomate2 is installed, and pymatgen with it."""
    return find_spec("atomate2") is not None


def executable() -> Path:
    """`CATFLOW_VASP`, or `vasp_std` on PATH."""
    setting = os.environ.get("CATFLOW_VASP")
    if found := shutil.which(Path(setting or "vasp_std").expanduser()):
        return Path(found).absolute()
    if setting:
        raise InputError(f"CATFLOW_VASP is {setting!r}, which is not a program")
    raise InputError("VASP was not found: put vasp_std on PATH, or set CATFLOW_VASP to its path")


def check_tags(settings: VaspSettings) -> None:
    """Refuse what pymatgen's list of INCAR tags does not allow. VASP ignores a mistyped tag."""
    from pymatgen.io.vasp.inputs import BadIncarWarning, Incar

    if strays := sorted(settings.incar.keys() - Incar.INCAR_PARAMS.keys()):
        raise InputError(f"vasp: incar: {unknown('tag', strays[0], Incar.INCAR_PARAMS)}")
    with warnings.catch_warnings(action="error", category=BadIncarWarning):
        try:
            Incar(settings.incar).check_params()
        except BadIncarWarning as warning:
            raise InputError(f"vasp: incar: {one_line(warning)}") from None


def potcar(settings: VaspSettings, elements: Iterable[str]) -> "Potcar":
    """The POTCAR for these elements, from pymatgen's library."""
    from pymatgen.core import SETTINGS
    from pymatgen.io.vasp.inputs import Potcar, PotcarSingle, UnknownPotcarWarning

    library = SETTINGS.get("PMG_VASP_PSP_DIR")
    if not library or not Path(library).is_dir():
        state = f"is {library!r}, which is not a folder" if library else "is not set"
        raise InputError(
            f"PMG_VASP_PSP_DIR {state}: lay out your POTCARs with `pmg config -p SOURCE FOLDER`, "
            "and set it to FOLDER"
        )
    functional, found, missing = settings.potcar_functional, Potcar(), []
    for name in map(settings.potcar, elements):
        try:
            with warnings.catch_warnings(action="ignore", category=UnknownPotcarWarning):
                found.append(PotcarSingle.from_symbol_and_functional(name, functional))
        except FileNotFoundError:
            missing.append(name)
        except (OSError, EOFError, LookupError, ValueError) as error:
            problem = f"the POTCAR {name} in {library} cannot be read: {one_line(error)}"
            raise InputError(problem) from None
    if missing:
        raise InputError(
            f"there is no {functional} POTCAR for {', '.join(missing)} in "
            f"{Path(library) / PotcarSingle.functional_dir[functional]}: add POTCAR.{missing[0]} "
            "there, or choose another under vasp.potcars"
        )
    return found


def _warn_of_other_releases(potcars: "Potcar", release: str) -> None:
    """A key holds only a POTCAR's name. pymatgen's table may be incomplete, so this is no error."""
    names = {release, f"{release}_W_HASH"}
    if others := [each.symbol for each in potcars if names.isdisjoint(each.identify_potcar()[0])]:
        log.warning("pymatgen does not know these as %s POTCARs: %s", release, ", ".join(others))
