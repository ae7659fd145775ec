"""`catflow relax` and `catflow inputs`: files in, files out, and no database."""

import logging
import os
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from catflow.cli.options import Assignments, Files, OutputFolder, Potential, Protocol
from catflow.core.errors import InputError, unknown

log = logging.getLogger(__name__)

inputs = typer.Typer(no_args_is_help=True, help="Write DFT input files.")

# The formats that keep tags, constraints and each structure's status.
FORMATS = {".extxyz": "extxyz", ".xyz": "extxyz", ".traj": "traj"}


def relax(
    files: Files,
    output: Annotated[
        Path, Option("--output", "-o", dir_okay=False, help="An .extxyz or .traj file.")
    ],
    potential: Potential = None,
    protocol: Protocol = None,
    max_steps: Annotated[int | None, Option(help="The limit for all stages together.")] = None,
    fmax: Annotated[float | None, Option(help="Stop below this force, in eV/Å.")] = None,
) -> None:
    """Relax structures with a learned potential."""
    import ase.io

    from catflow.core.paths import replacing
    from catflow.datasets.files import read_pairs

    if output.suffix.lower() not in FORMATS:
        raise InputError(f"{output}: the output must end in {', '.join(FORMATS)}")
    pairs = read_pairs(files)
    if any(Path(source).resolve() == output.resolve() for source in {s.source for s, _ in pairs}):
        raise InputError(f"{output}: this is an input, and would be overwritten")
    nearest = next(folder for folder in output.absolute().parents if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"{output}: {nearest} is not a folder that can be written to")

    from catflow.relaxation.api import relax_pairs
    from catflow.relaxation.protocols import DEFAULT_PROTOCOL

    relaxed = relax_pairs(pairs, potential, protocol or DEFAULT_PROTOCOL, max_steps, fmax)
    with replacing(output) as scratch:
        ase.io.write(scratch, relaxed, format=FORMATS[output.suffix.lower()])
    counts = Counter(atoms.info["status"] for atoms in relaxed)
    counts.update(
        name for atoms in relaxed for name in atoms.info.get("anomalies", "").split(",") if name
    )
    print(f"{output}: {', '.join(f'{count} {what}' for what, count in counts.items())}")
    if counts["failed"]:
        raise typer.Exit(1)


@inputs.command()
def qe(
    files: Files,
    output: OutputFolder,
    preset: Annotated[
        str | None, Option(help="oc20 (the default), coarse, or a YAML file.")
    ] = None,
    assignments: Assignments = None,
) -> None:
    """Write OUTPUT/<id>/pw.in, a single point, for each structure."""
    from catflow.core import programs
    from catflow.core.config import changed, parse_changes
    from catflow.core.paths import safe_name
    from catflow.datasets.files import read_systems
    from catflow.dft.qe.inputs import plan_calculation, write_input
    from catflow.dft.qe.settings import qe_settings
    from catflow.structures.checks import defect

    changes = parse_changes(assignments, **{"qe.preset": preset})
    if strays := [key for key in changes if not key.startswith("qe.")]:
        raise InputError(unknown("key", strays[0], [f"qe.{strays[0]}"]))
    settings = qe_settings(**changed({"qe": {}}, changes)["qe"])
    systems = read_systems(files)
    for system in systems:
        if problem := defect(system):
            raise InputError(f"{system.label}: {problem}")
    calculations = [plan_calculation(system, settings) for system in systems]
    pseudo_dir = programs.find("sssp")
    for system, calculation in zip(systems, calculations, strict=True):
        folder = output / safe_name(system.id)
        folder.mkdir(parents=True, exist_ok=True)
        write_input(folder / "pw.in", system, calculation, pseudo_dir)
    if pseudo_dir is None:
        log.warning(
            "pseudo_dir is left out: run `catflow setup` first, or set ESPRESSO_PSEUDO for pw.x"
        )
    print(f"{output}: {len(systems)} inputs")
