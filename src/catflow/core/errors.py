"""The errors that users are meant to read. Each message is one line that names the cause."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class CatflowError(Exception):
    """Work could not be done. The command exits with 1."""


class InputError(CatflowError, ValueError):
    """A file, option or setting is wrong. The command exits with 2."""


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the file or the structure that it is about before any `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def unknown(kind: str, name: str, valid: Iterable[str]) -> str:
    """Say that `name` is no known `kind`, with the nearest valid name or else all of them."""
    choices = sorted(valid)
    if nearest := get_close_matches(name, choices, n=1):
        return f"unknown {kind} {name!r}; did you mean {nearest[0]!r}?"
    listed = ", ".join(choices[:20]) + (", ..." if len(choices) > 20 else "")
    return f"unknown {kind} {name!r}; known: {listed or 'none'}"


def install_command(extra: str) -> str:
    """How to add one of catflow's extras."""
    return f"""pip install ".[{extra}]" in catflow's folder"""


def one_line(error: BaseException) -> str:
    """The message of a library's exception, fit for the end of one of ours."""
    return " ".join(str(error).split())[:300] or type(error).__name__


def require_positive(settings: object, *names: str) -> None:
    """Refuse any of the named attributes that is set and is not a finite number above zero."""
    for name in names:
        value = getattr(settings, name)
        if value is not None and not 0 < value < float("inf"):
            raise InputError(f"{name} must be above zero, not {value}")
