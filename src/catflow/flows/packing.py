"""A structure as one piece of text, which is how jobs take it.

Workflow engines walk through every number of a job's arguments, several times over, and FireWorks
turns text that looks like a date into one. They leave this alone.
"""

from base64 import b64decode, b64encode
from collections.abc import Mapping

import numpy as np
from safetensors.numpy import load, save

from catflow.structures.system import System

Packed = str  # a safetensors file, in base 64


def pack_arrays(arrays: Mapping[str, np.ndarray]) -> Packed:
    """Any arrays, exactly."""
    # safetensors writes an array's memory as it lies, whatever its order.
    return b64encode(save({k: np.ascontiguousarray(v) for k, v in arrays.items()})).decode()


def unpack_arrays(text: Packed) -> dict[str, np.ndarray]:
    """The inverse of `pack_arrays`."""
    return load(b64decode(text))


def pack(system: System) -> Packed:
    """All but the system's labels and source, exactly."""
    geometries = np.array([p for p in (system.positions, system.reference) if p is not None])
    single = geometries.astype(np.float32)
    arrays = {
        "id": np.frombuffer(system.id.encode(), np.uint8),
        "atoms": np.array([system.numbers, system.tags, system.fixed], np.uint8),
        "geometries": single if np.array_equal(single, geometries) else geometries,
        "lattice": np.vstack([system.cell, system.pbc]),
    }
    if system.spins is not None:
        arrays["spins"] = system.spins.astype(np.int8)
    return pack_arrays(arrays)


def unpack(text: Packed) -> System:
    """The inverse of `pack`."""
    arrays = unpack_arrays(text)
    numbers, tags, fixed = arrays["atoms"].astype(int)
    positions, *reference = arrays["geometries"].astype(float)
    return System(
        id=arrays["id"].tobytes().decode(),
        numbers=numbers,
        positions=positions,
        cell=arrays["lattice"][:3].copy(),
        pbc=arrays["lattice"][3].astype(bool),
        tags=tags,
        fixed=fixed.astype(bool),
        reference=reference[0] if reference else None,
        spins=arrays["spins"].astype(int) if "spins" in arrays else None,
    )
