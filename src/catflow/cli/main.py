"""The entry point. Commands import what they need when they run, so that `--help` is quick."""

import atexit
import gc
import logging
import signal
import sys
import warnings
from importlib.metadata import version
from typing import Annotated

import typer
from tqdm import tqdm

from catflow.cli import campaigns, data, inputs, potentials, services, structures, training
from catflow.core.errors import CatflowError, InputError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    campaigns.demo,
    campaigns.run,
    campaigns.advance,
    campaigns.status,
    campaigns.table,
    structures.relax,
    training.train,
    *potentials.COMMANDS,
    services.setup,
):
    app.command()(command)
app.add_typer(inputs.inputs, name="inputs")
data.data.command()(training.generate)
app.add_typer(data.data, name="data")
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


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(self.format(record), file=sys.stderr)


def main() -> None:
    """Exit with 0 if all is done, 1 if some work failed, and 2 on bad input."""
    # Importing and tracing make many objects that live to the end. Searching them for cycles,
    # again and again and at the exit, would only slow a command down.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    log = logging.getLogger("catflow")
    log.handlers, log.propagate = [_AboveProgressBars()], False
    log.setLevel(logging.INFO)
    warnings.filterwarnings("ignore", category=FutureWarning, module="jobflow")
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    try:
        app(prog_name="catflow")
    except (CatflowError, OSError) as error:
        log.error("error: %s", error)
        sys.exit(2 if isinstance(error, InputError) else 1)
