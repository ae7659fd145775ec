"""Stable hashes, from which result keys are made."""

import hashlib
import json
from typing import Any


def digest(*parts: Any) -> str:
    """A 128-bit hex hash of JSON values and arrays, the same on every machine."""
    text = json.dumps(parts, sort_keys=True, default=lambda array: array.tolist())
    return hashlib.sha256(text.encode()).hexdigest()[:32]
