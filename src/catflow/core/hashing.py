"""Stable hashes, from which result keys are made."""

import hashlib
import json
from typing import Any


def digest(*parts: Any) -> str:
    """A 128-bit hex hash of JSON values and arrays, the same on every machine."""
    text = json.dumps(parts, sort_keys=True, default=lambda array: array.tolist())
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def array_digest(*arrays: Any) -> str:
    """The same for numpy arrays alone, by their values. It is far quicker."""
    checksum = hashlib.sha256(str([array.shape for array in arrays]).encode())
    for array in arrays:
        checksum.update(array.astype("<f8").tobytes())
    return checksum.hexdigest()[:32]
