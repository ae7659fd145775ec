"""`catflow data`."""

import typer

data = typer.Typer(no_args_is_help=True, help="List, fetch and generate data sets.")


@data.command("list")
def list_datasets() -> None:
    """List the named data sets, and where each one is."""
    from catflow.datasets.files import OC20_SPLITS, named_path

    print("mini      built in")
    for name in OC20_SPLITS:
        path = named_path(name)
        print(f"{name:<10}{path}{'' if path.exists() else ' (absent)'}")
