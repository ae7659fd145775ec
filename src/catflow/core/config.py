"""YAML recipes and presets, checked against the dataclasses that they fill."""

import dataclasses
import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args, get_type_hints

from ruamel.yaml import YAML

from catflow.core.errors import InputError, unknown
from catflow.core.paths import bundled
from catflow.core.yaml_reader import MAX_DEPTH, TOO_DEEP, parse_yaml

T = TypeVar("T")


def find_yaml(name: str, folder: str, kind: str) -> Path:
    """The file `name`, or else the bundled `folder/name.yaml`."""
    if Path(name).is_file():
        return Path(name)
    known = {path.stem: path for path in bundled(folder).glob("*.yaml")}
    if name in known:
        return known[name]
    if Path(name).suffix:
        raise InputError(f"{name}: no such file")
    raise InputError(unknown(kind, name, known))


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping in a YAML file."""
    data = parse_yaml(path.read_bytes(), str(path)) or {}
    if not isinstance(data, dict):
        raise InputError(f"{path}: expected lines of `key: value`")
    return data


def yaml_text(data: Mapping[str, Any]) -> str:
    """Plain values as YAML, in their own order."""
    yaml, text = YAML(), io.StringIO()
    yaml.width = 10_000
    yaml.dump(data, text)
    return text.getvalue()


def read_recipe(name: str, changes: Mapping[str, Any]) -> dict[str, Any]:
    """A recipe, by name or as a file, with `changes` made to it."""
    return changed(read_yaml(find_yaml(name, "workflows", "recipe")), changes)


def parse_changes(assignments: Iterable[str] | None, **options: Any) -> dict[str, Any]:
    """Values by dotted key: each `a.b=YAML` of `--set`, then the options that were given."""
    changes = {}
    for assignment in assignments or ():
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {assignment}: expected KEY=VALUE")
        changes[key.strip()] = parse_yaml(text, f"--set {assignment}")
    return changes | {key: value for key, value in options.items() if value is not None}


def changed(data: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Write values into nested dictionaries by their dotted keys."""
    for dotted, value in changes.items():
        *parents, key = dotted.split(".")
        if len(parents) >= MAX_DEPTH:
            raise InputError(f"{parents[0]}: {TOO_DEEP}")
        section = data
        for parent in parents:
            if section.get(parent) is None:
                section[parent] = {}
            if not isinstance(section[parent], dict):
                raise InputError(f"{dotted}: {parent} is a value, and has no keys inside it")
            section[parent] = dict(section[parent])  # an alias elsewhere may share it
            section = section[parent]
        section[key] = value
    return data


def build(cls: type[T], data: Mapping[str, Any], source: str) -> T:
    """Fill a dataclass from plain data. An unknown key or a wrong value is an `InputError`."""
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(cls).validate_python(_as_text(data), extra="forbid")
    except ValidationError as error:
        first = error.errors()[0]
        path = [str(part) for part in first["loc"]]
        if first["type"] == "unexpected_keyword_argument":
            problem = unknown("key", path.pop(), _keys(cls, path))
        elif first["type"] == "value_error":
            problem = str(first["ctx"]["error"])
        elif first["type"] == "missing":
            problem = "a value is needed"
        else:
            problem = f"{first['msg']}, not {first['input']!r}"
        raise InputError(": ".join(filter(None, [source, ".".join(path), problem]))) from None


def _as_text(value: Any) -> Any:
    """Leave it to the field what a value is: "35" can be a number, 111 a name, and true neither."""
    if isinstance(value, Mapping):
        return {str(key): _as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    return None if value is None else str(value)


def _keys(cls: Any, path: list[str]) -> list[str]:
    for part in path:
        if not part.isdigit():
            hint = get_type_hints(cls)[part]
            cls = next(c for c in (hint, *get_args(hint)) if dataclasses.is_dataclass(c))
    return [field.name for field in dataclasses.fields(cls)]
