"""`catflow relax` and `catflow inputs`: files in, files out, and no database."""

import logging
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from catflow.cli.options import (
    Assignments,
    Easy,
    Files,
    Fmax,
    MaxSteps,
    OutputFolder,
    Potential,
    Protocol,
)
from catflow.core.errors import InputError, unknown

log = logging.getLogger(__name__)

inputs = typer.Typer(no_args_is_help=True, help="Write DFT input files.")


def relax(
    files: Files,
    output: Annotated[
        Path, Option("--output", "-o", dir_okay=False, help="An .extxyz or .traj file.")
    ],
    potential: Potential = None,
    easy: Easy = None,
    protocol: Protocol = None,
    max_steps: MaxSteps = None,
    fmax: Fmax = None,
) -> None:
    """Relax structures with a learned potential."""
    from catflow.datasets.output import check_output, write_structures
    from catflow.datasets.spool import spooled

    with spooled(files) as spool:
        check_output(output, spool.sources)

        from catflow.potentials.loading import get_potential
        from catflow.relaxation.api import relax_spool
        from catflow.relaxation.protocols import DEFAULT_PROTOCOL, fit_together

        models = get_potential(potential, easy)
        plan = fit_together(models, protocol or DEFAULT_PROTOCOL, max_steps, fmax)
        statuses, anomalies = Counter[str](), Counter[str]()

        def counted(atoms: Any) -> Any:
            statuses[atoms.info["status"]] += 1
            anomalies.update(filter(None, atoms.info.get("anomalies", "").split(",")))
            return atoms

        write_structures(output, map(counted, relax_spool(spool, *plan)))
    counts = statuses + anomalies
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
