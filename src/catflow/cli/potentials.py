"""Commands that judge a potential."""

import json
import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from typing import Annotated

import typer
from typer import Option

from catflow.cli.options import Easy, Fmax, MaxSteps, Potential, Protocol


def evaluate(
    dataset: Annotated[
        list[str], Option(help="A data set's name, a file or a folder; repeatable.")
    ],
    potential: Potential = None,
    easy: Easy = None,
    protocol: Protocol = None,
    sample: Annotated[
        int | None, Option(help="At most this many frames, and this many relaxations.")
    ] = None,
    seed: Annotated[int, Option(help="The sample's seed.")] = 0,
    max_steps: MaxSteps = None,
    fmax: Fmax = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of a table.")] = False,
) -> None:
    """Measure a potential's errors, beside those of zero force and no relaxation."""
    from catflow.evaluation import accuracy
    from catflow.relaxation.protocols import DEFAULT_PROTOCOL

    with redirect_stdout(sys.stderr):  # what outside models print would spoil the JSON
        found = accuracy.evaluate(
            dataset,
            potential,
            protocol or DEFAULT_PROTOCOL,
            easy=easy,
            sample=sample,
            seed=seed,
            max_steps=max_steps,
            fmax=fmax,
        )
    print(json.dumps(asdict(found), indent=1) if as_json else found.table())
    if found.n_frames_failed + (found.n_failed or 0) == found.n_frames + found.n_relaxations:
        raise typer.Exit(1)  # some failures are a figure; with nothing else, none was measured


def check_potential(
    potential: Potential = None,
    dataset: Annotated[str, Option(help="The structures to try; the first six are used.")] = "mini",
    direct_forces: Annotated[
        bool,
        Option("--direct-forces", help="Its forces are not meant to be the energy's gradient."),
    ] = False,
) -> None:
    """Check that a potential has the symmetries and the behaviour that catflow relies on."""
    from catflow.datasets.files import read
    from catflow.evaluation import conformance

    with redirect_stdout(sys.stderr):
        found = conformance.check_potential(
            potential, read(dataset)[:6], direct_forces=direct_forces
        )
    print(found.table())
    if not found.passed:
        raise typer.Exit(1)


COMMANDS = (evaluate, check_potential)
