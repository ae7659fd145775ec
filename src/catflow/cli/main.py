"""The entry point. Commands import what they need when they run, so that `--help` is quick."""

from importlib.metadata import version
from typing import Annotated

import typer

from catflow.cli import (
    campaigns,
    cluster,
    data,
    doctor,
    inputs,
    launch,
    potentials,
    results,
    services,
    structures,
    training,
)
from catflow.cli.console import as_a_command

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    launch.demo,
    launch.run,
    campaigns.advance,
    campaigns.status,
    campaigns.cancel,
    *results.COMMANDS,
    structures.relax,
    training.train,
    *potentials.COMMANDS,
    services.setup,
    doctor.doctor,
):
    app.command()(command)
app.add_typer(inputs.inputs, name="inputs")
data.data.command()(training.generate)
app.add_typer(data.data, name="data")
app.add_typer(cluster.cluster, name="cluster")
app.add_typer(services.db, name="db")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"catflow {version('catflow')}")
        raise typer.Exit


@app.callback()
def _catflow(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Relax catalyst structures with learned potentials, and validate them with DFT."""


def main() -> None:
    """Run the command in `sys.argv`."""
    with as_a_command():
        app(prog_name="catflow")
