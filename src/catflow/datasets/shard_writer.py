"""Writing shards."""

import hashlib
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import save

from catflow.core.errors import InputError
from catflow.core.paths import replacing
from catflow.datasets.shard_reader import SUFFIX, VERSION, VERSION_KEY, shard_files
from catflow.structures.checks import malformation
from catflow.structures.system import ADSORBATE, System

MAX_STRUCTURES = 5000
MAX_ATOMS = 500_000


class Row(NamedTuple):
    """What a shard keeps of one structure."""

    system: System
    relaxed_energy: float = math.nan  # OC20's `y_relaxed`, for which a System has no place


def write_shards(systems: Iterable[System], folder: str | Path) -> list[Path]:
    """Write `folder/000000.safetensors` and so on, holding one shard's structures at a time.

    Each file appears whole or not at all. A folder that has shards already is refused.
    """
    folder = Path(folder)
    if folder.is_dir() and shard_files(folder):
        raise InputError(f"{folder}: it holds shards already, which new ones would be mixed with")
    return write_rows(map(Row, systems), folder)


def write_rows(rows: Iterable[Row], folder: Path, prefix: str = "") -> list[Path]:
    """Write shards whose names begin with `prefix`, replacing any of the same names."""
    paths: list[Path] = []
    for group in _groups(rows):
        paths.append(folder / f"{prefix}{len(paths):06}{SUFFIX}")
        with replacing(paths[-1]) as scratch:
            scratch.write_bytes(_encoded(group))
        group.clear()
    return paths


def _groups(rows: Iterable[Row]) -> Iterator[list[Row]]:
    group: list[Row] = []
    atoms = 0
    for row in rows:
        if problem := malformation(row.system) or _unstorable(row.system):
            raise InputError(f"{row.system.label}: {problem}")
        if group and (len(group) == MAX_STRUCTURES or atoms + len(row.system) > MAX_ATOMS):
            yield group
            group, atoms = [], 0
        group.append(row)
        atoms += len(row.system)
    if group:
        yield group


def _unstorable(system: System) -> str | None:
    for name, values in (("forces", system.forces), ("reference", system.reference)):
        if values is not None and not (
            values.shape == system.positions.shape and np.isfinite(values).all()
        ):
            return f"its {name} must have three finite numbers for each atom"
    if system.energy is not None and not math.isfinite(system.energy.value):
        return "its energy is not finite"
    if system.tags.min() < 0 or system.tags.max() > ADSORBATE:
        return "its tags are not 0, 1 or 2"
    return None


def _encoded(rows: Sequence[Row]) -> bytes:
    systems = [row.system for row in rows]
    own = [(s.energy.kind, s.energy.settings) if s.energy else None for s in systems]
    labels = {label: index for index, label in enumerate(sorted(set(filter(None, own))))}
    columns = _per_atom(systems) | _per_structure(systems)
    columns["label_index"] = np.array([labels[label] if label else -1 for label in own], np.int32)
    columns["relaxed_energies"] = np.array([row.relaxed_energy for row in rows], float)
    text = json.dumps(list(labels))
    checksum = hashlib.sha256(text.encode())
    for name in sorted(columns):
        checksum.update(columns[name].tobytes())
    return save(
        columns, {VERSION_KEY: VERSION, "energy_labels": text, "checksum": checksum.hexdigest()}
    )


def _per_atom(systems: Sequence[System]) -> dict[str, np.ndarray]:
    types = {"numbers": "u1", "tags": "u1", "fixed": "?", "positions": "f4"}
    columns = {}
    for name, dtype in (types | {"reference": "f4", "forces": "f4"}).items():
        parts = [getattr(system, name) for system in systems]
        if any(part is not None for part in parts):
            filled = [
                np.zeros((len(system), 3)) if part is None else part
                for system, part in zip(systems, parts, strict=True)
            ]
            # safetensors writes an array's memory as it lies, whatever its order.
            joined = np.concatenate(filled, dtype=dtype, casting="unsafe")
            columns[name] = np.ascontiguousarray(joined)
    return columns


def _per_structure(systems: Sequence[System]) -> dict[str, np.ndarray]:
    ids = [system.id.encode() for system in systems]
    adslabs = "".join(system.adslab_hash for system in systems).encode()
    return {
        "atom_offsets": np.cumsum([0, *map(len, systems)]),
        "id_offsets": np.cumsum([0, *map(len, ids)]),
        "ids": np.frombuffer(b"".join(ids), np.uint8),
        "adslabs": np.frombuffer(adslabs, np.uint8).reshape(len(systems), -1),
        "cell": np.array([system.cell for system in systems], float),
        "pbc": np.array([system.pbc for system in systems], bool),
        "energies": np.array([s.energy.value if s.energy else math.nan for s in systems], float),
        "with_reference": np.array([system.reference is not None for system in systems]),
        "with_forces": np.array([system.forces is not None for system in systems]),
    }
