"""`catflow setup` and `catflow db`."""

import typer

from catflow.core.errors import CatflowError, InputError

db = typer.Typer(no_args_is_help=True, help="Control the private MongoDB.")


def setup() -> None:
    """Install pw.x, the SSSP pseudopotentials and mongod, if any is missing."""
    from catflow.core import programs

    for name, path in programs.setup().items():
        print(f"{name:<8}{path}")


@db.command()
def start() -> None:
    """Keep the database running for your own queries, and print its URI."""
    from catflow.campaigns.mongod import PrivateServer
    from catflow.campaigns.store import shared_uri

    if shared_uri():
        raise InputError("a shared server has been chosen, which catflow does not start")
    print(PrivateServer().pin())


@db.command()
def stop() -> None:
    """Stop the database as soon as no command needs it."""
    from catflow.campaigns.mongod import PrivateServer

    stopped = PrivateServer().unpin()
    print(
        "The database is stopped."
        if stopped
        else "The database is in use, and will stop after that."
    )


@db.command()
def uri() -> None:
    """Print the URI of the running database, without any credentials."""
    from catflow.campaigns.mongod import PrivateServer
    from catflow.campaigns.store import shared_uri, without_secrets

    found = shared_uri() or PrivateServer().uri()
    if not found:
        raise CatflowError("the database is not running; start it with `catflow db start`")
    print(without_secrets(found))
