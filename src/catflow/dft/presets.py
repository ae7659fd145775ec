"""A code's section of a recipe, laid over its preset."""

from collections.abc import Iterator, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from catflow.core.config import find_yaml, read_yaml
from catflow.core.errors import InputError
from catflow.core.paths import bundled

DEFAULT_PRESET = "oc20"
ADSORPTION_PRESET = "adsorption"


def over_preset(
    section: Mapping[str, Any], code: str, folder: str, usual: str = DEFAULT_PRESET
) -> dict[str, Any]:
    """Every key: from `section`, else its preset, else the `usual` or the default one in `folder`.

    `preset` becomes a label for tables: the name, and each key that was changed.
    """
    if not isinstance(section, Mapping):
        example = f"`preset: {usual}`"
        raise InputError(f"{code}: expected keys such as {example}, not {section!r}")
    preset = str(section.get("preset", usual))
    changes = {key: value for key, value in section.items() if key != "preset"}
    paths = [bundled(folder) / f"{name}.yaml" for name in (DEFAULT_PRESET, usual)]
    paths.append(find_yaml(preset, folder, "preset"))
    values = reduce(_merged, map(read_yaml, paths))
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
