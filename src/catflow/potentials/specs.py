"""An outside model as one line of text, `NAME(key=value, ...)`, which jobs and recipes can hold."""

import ast
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from catflow.core.errors import InputError

OUTPUTS = ("directory", "label", "txt")  # by ASE's convention, where a calculator writes


class Spec(NamedTuple):
    """A short name, `module:callable` or `file.py:callable`, and its keyword arguments."""

    target: str
    arguments: dict[str, Any]

    def __str__(self) -> str:
        listed = ", ".join(f"{key}={value!r}" for key, value in sorted(self.arguments.items()))
        return f"{self.target}({listed})" if listed else self.target

    @property
    def script(self) -> Path | None:
        """The file of `file.py:callable`."""
        file = self.target.rpartition(":")[0]
        return Path(file).expanduser().absolute() if file.endswith(".py") else None

    def absolute(self) -> "Spec":
        """The same model from any working folder."""
        attribute = self.target.rpartition(":")[2]
        target = f"{self.script}:{attribute}" if self.script else self.target
        return Spec(target, self.with_paths(str))

    def with_paths(self, convert: Callable[[Path], str]) -> dict[str, Any]:
        """The arguments, with each file or folder that they name converted."""
        return {
            key: value if key in OUTPUTS else _with_paths(value, convert)
            for key, value in self.arguments.items()
        }


def parse_spec(text: str) -> Spec:
    """Read the text. Arguments are Python literals, so nothing in them is run."""
    text = text.strip()
    # A script's folder may have brackets in its name.
    start = text.find("(", text.find(".py:") + 1)
    if start < 0:
        return Spec(text, {})
    try:
        call = ast.parse(f"model{text[start:]}", mode="eval").body
        if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name) or call.args:
            raise ValueError
        arguments = {str(k.arg): ast.literal_eval(k.value) for k in call.keywords if k.arg}
        if len(arguments) < len(call.keywords):
            raise ValueError
    except (SyntaxError, ValueError, TypeError):
        raise InputError(
            f"potential {text}: give each argument once, by name and as a Python literal, "
            """as in NAME(model="weights.pt", cutoff=5.0, fast=True)"""
        ) from None
    return Spec(text[:start].strip(), arguments)


def _with_paths(value: Any, convert: Callable[[Path], str]) -> Any:
    if isinstance(value, dict):
        return {key: _with_paths(item, convert) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_with_paths(item, convert) for item in value)
    if isinstance(value, str):
        path = os.path.expanduser(value)  # noqa: PTH111 (these three accept any text)
        # A plain word such as "oc20" or "cpu" is no path merely because a folder has that name.
        if os.path.isfile(path) or ("/" in value and os.path.isdir(path)):  # noqa: PTH112, PTH113
            return convert(Path(path).absolute())
    return value
