"""`catflow inputs`: DFT input files, with no database and no DFT program."""

import filecmp
import logging
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from catflow.cli.options import Assignments, Files, Force, OutputFolder
from catflow.core.errors import InputError, unknown

if TYPE_CHECKING:
    from catflow.dft.interface import Code
    from catflow.structures.system import System

log = logging.getLogger(__name__)

Writer = Callable[[Path, "System", Any], None]

inputs = typer.Typer(no_args_is_help=True, help="Write DFT input files.")


@inputs.command()
def qe(
    files: Files,
    output: OutputFolder,
    preset: Annotated[
        str | None, Option(help="oc20 (the default), adsorption, coarse, or a YAML file.")
    ] = None,
    assignments: Assignments = None,
    force: Force = False,
) -> None:
    """Write OUTPUT/<id>/pw.in, a single point, for each structure."""
    from catflow.core import programs
    from catflow.dft.qe.inputs import write_input
    from catflow.dft.qe.settings import qe_settings

    settings = qe_settings(**_section("qe", preset, assignments))
    pseudo_dir = programs.find("sssp")

    def write(folder: Path, system: "System", calculation: Any) -> None:
        write_input(folder / "pw.in", system, calculation, pseudo_dir)

    _write_all(files, output, settings, write, force)
    if pseudo_dir is None:
        log.warning(
            "pseudo_dir is left out: run `catflow setup` first, or set ESPRESSO_PSEUDO for pw.x"
        )


@inputs.command()
def vasp(
    files: Files,
    output: OutputFolder,
    preset: Annotated[str | None, Option(help="oc20 (the default), adsorption, or a file.")] = None,
    assignments: Assignments = None,
    relax: Annotated[
        bool, Option("--relax", help="Write a relaxation, and not a single point.")
    ] = False,
    fmax: Annotated[
        float | None, Option(help="With --relax: stop below this force. By default 0.03 eV/Å.")
    ] = None,
    max_steps: Annotated[int | None, Option(help="With --relax: NSW. By default 200.")] = None,
    force: Force = False,
) -> None:
    """Write OUTPUT/<id>/INCAR, KPOINTS, POSCAR and POTCAR.spec. It needs no VASP licence."""
    from catflow.core.config import parse_changes
    from catflow.dft.vasp.inputs import Relaxation, input_files, write_files
    from catflow.dft.vasp.installation import check_tags, has_extra
    from catflow.dft.vasp.settings import vasp_settings

    section = _section("vasp", preset, assignments)
    settings = vasp_settings(**section)
    if section and has_extra():
        check_tags(settings)
    limits = parse_changes(None, fmax=fmax, max_steps=max_steps)
    if limits and not relax:
        raise InputError("--fmax and --max-steps are for a relaxation: add --relax")
    relaxation = Relaxation(**limits) if relax else None

    def write(folder: Path, system: "System", calculation: Any) -> None:
        write_files(folder, input_files(system, calculation, relaxation))

    _write_all(files, output, settings, write, force)


def _section(code: str, preset: str | None, assignments: list[str] | None) -> dict[str, Any]:
    """The code's section of a recipe, as the options give it."""
    from catflow.core.config import changed, parse_changes

    changes = parse_changes(assignments, **{f"{code}.preset": preset})
    if strays := [key for key in changes if not key.startswith(f"{code}.")]:
        raise InputError(unknown("key", strays[0], [f"{code}.{strays[0]}"]))
    return changed({code: {}}, changes)[code]


def _write_all(files: list[str], output: Path, code: "Code", write: Writer, force: bool) -> None:
    """Fill a folder for each structure, but only once all of them have been planned."""
    from catflow.core.paths import safe_name
    from catflow.datasets.files import read_systems
    from catflow.structures.checks import defect

    systems = read_systems(files)
    for system in systems:
        if problem := defect(system):
            raise InputError(f"{system.label}: {problem}")
    planned = [(output / safe_name(system.id), system, code.plan(system)) for system in systems]
    for folder, system, calculation in planned:
        if folder.exists() and not force:
            _refuse_changes(write, folder, system, calculation)
    for folder, system, calculation in planned:
        folder.mkdir(parents=True, exist_ok=True)
        write(folder, system, calculation)
    print(f"{output}: {len(systems)} inputs")


def _refuse_changes(write: Writer, folder: Path, system: "System", calculation: Any) -> None:
    """A file that is there may have been edited, or belong to a finished run."""
    with TemporaryDirectory() as scratch:
        write(Path(scratch), system, calculation)
        for new in sorted(Path(scratch).iterdir()):
            if (old := folder / new.name).exists() and not filecmp.cmp(old, new, shallow=False):
                raise InputError(f"{old} exists and differs; --force replaces it")
