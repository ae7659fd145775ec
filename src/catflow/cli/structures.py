"""`catflow relax`: files in, files out, and no database."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from catflow.cli.options import Easy, Files, Fmax, MaxSteps, Potential, Protocol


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
