"""A code's section of a recipe, laid over its preset."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from catflow.core.config import find_yaml, read_yaml
from catflow.core.errors import InputError
from catflow.core.paths import bundled

DEFAULT_PRESET = "oc20"


def over_preset(section: Mapping[str, Any], code: str, folder: str) -> dict[str, Any]:
    """Every key: from `section`, else its preset, else the default preset in the bundled `folder`.

    `preset` becomes a label for tables: the name, and each key that was changed.
    """
    if not isinstance(section, Mapping):
        example = f"`preset: {DEFAULT_PRESET}`"
        raise InputError(f"{code}: expected keys such as {example}, not {section!r}")
    preset = str(section.get("preset", DEFAULT_PRESET))
    changes = {key: value for key, value in section.items() if key != "preset"}
    defaults = read_yaml(bundled(folder) / f"{DEFAULT_PRESET}.yaml")
    values = _merged(defaults, read_yaml(find_yaml(preset, folder, "preset")))
    label = " ".join([Path(preset).stem, *_differences(values, changes)])
    return _merged(values, changes) | {"preset": label}


def _merged(values: Any, changes: Any) -> Any:
    if not (isinstance(values, Mapping) and isinstance(changes, Mapping)):
        return changes
    return {**values, **{key: _merged(values.get(key), new) for key, new in changes.items()}}


def _differences(values: Mapping[str, Any], changes: Mapping[str, Any]) -> Iterator[str]:
    for key, new in changes.items():
        old = values.get(key)
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            yield from (f"{key}.{inner}" for inner in _differences(old, new))
        elif new != old:
            yield f"{key}={new}"
