"""The jobflow-remote plugin. Every cluster job starts `jf`, so this imports nothing heavy."""

from jobflow_remote.cli.jf import add_cli_logger_names, app

from catflow.cli.console import as_a_command
from catflow.cli.launch import submit


def setup_jf_plugin() -> None:
    """Add `jf submit`. jobflow-remote may call this twice."""
    if all(command.name != "submit" for command in app.registered_commands):
        add_cli_logger_names("catflow")  # else `jf` silences the loggers that exist by then
        app.command("submit", no_args_is_help=True)(as_a_command()(submit))
