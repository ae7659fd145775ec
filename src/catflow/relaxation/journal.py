"""The DFT evaluations of a guided relaxation, kept in a file so that a kill loses none."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from catflow.core.hashing import digest
from catflow.core.paths import replacing
from catflow.structures.system import System


class Evaluation(NamedTuple):
    """One geometry, what DFT said there, and how well that was foreseen."""

    positions: np.ndarray  # (n, 3) in Å
    energy: float  # eV
    forces: np.ndarray  # (n, 3) in eV/Å; those on fixed atoms mean nothing
    misled: bool = False  # quasi-Newton foresaw the forces better than the corrected model did


class Journal:
    """Those that began at `start`. A file that is damaged, or another start's, is ignored."""

    def __init__(self, path: Path, start: System) -> None:
        self.path, self._start = path, digest(start.geometry_hash, start.fixed)
        self.evaluations = self._read()

    def add(self, evaluation: Evaluation) -> None:
        """Write the file whole or not at all."""
        self.evaluations.append(evaluation)
        content = {"start": self._start, "evaluations": [e._asdict() for e in self.evaluations]}
        with replacing(self.path) as scratch:
            scratch.write_text(json.dumps(content, default=lambda array: array.tolist()))

    def _read(self) -> list[Evaluation]:
        try:
            content = json.loads(self.path.read_text())
            is_own = content["start"] == self._start
            return [_evaluation(**entry) for entry in content["evaluations"]] if is_own else []
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return []


def _evaluation(positions: Any, forces: Any, **rest: Any) -> Evaluation:
    return Evaluation(positions=np.array(positions, float), forces=np.array(forces, float), **rest)
