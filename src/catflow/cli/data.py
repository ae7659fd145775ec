"""`catflow data`."""

import typer

data = typer.Typer(no_args_is_help=True, help="List, fetch and generate data sets.")


@data.command("list")
def list_datasets() -> None:
    """List the named data sets, and where each one is."""
    from catflow.datasets.catalogue import NAMES, find

    for name in NAMES:
        print(f"{name:<18}{find(name) or '(absent)'}")
