"""Trying one SCF strategy after another, in a way that survives a kill."""

import json
import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from catflow.core.paths import replacing
from catflow.dft.molecular.problem import Orbitals, Problem
from catflow.dft.molecular.strategies import Point, Strategy

log = logging.getLogger(__name__)

SAVE_SECONDS = 10


@dataclass
class Climb:
    """The way up a ladder so far. `orbitals` and `memory` are those of the last energy."""

    orbitals: Orbitals
    memory: np.ndarray | None = None
    energies: dict[str, list[float]] = field(default_factory=dict)  # by strategy, in order
    strategy: str | None = None  # the one that converged

    @property
    def energy(self) -> float:
        """The last."""
        return list(self.energies.values())[-1][-1]

    def save(self, path: Path) -> None:
        """The file is whole or unchanged."""
        assert self.memory is not None
        with replacing(path) as scratch:
            log_text = json.dumps([self.energies, self.strategy])
            np.savez(scratch, *self.orbitals, memory=self.memory, log=log_text)

    @classmethod
    def load(cls, path: Path) -> "Climb | None":
        """None if there is no file that can be read."""
        try:
            with np.load(path) as saved:
                orbitals = [saved[name] for name in ("arr_0", "arr_1") if name in saved]
                return cls(orbitals, saved["memory"], *json.loads(str(saved["log"])))
        except (OSError, BadZipFile, EOFError, ValueError):
            return None


def climb(
    problem: Problem,
    start: Orbitals,
    strategies: Mapping[str, Strategy],
    tolerances: tuple[float, float],
    checkpoint: Path,
) -> Climb:
    """Run each strategy from `start`, until one meets both tolerances in the same cycle.

    Called again with the same `checkpoint`, an .npz file, it goes on from there.
    """
    state = Climb.load(checkpoint) or Climb(start)
    for name, strategy in strategies.items():
        if state.strategy:
            break
        if name not in state.energies:
            state.orbitals, state.memory, state.energies[name] = start, None, []
        elif name != list(state.energies)[-1]:
            continue
        if _converge(problem, strategy, state, state.energies[name], tolerances, checkpoint):
            state.strategy = name
        state.save(checkpoint)
    return state


def _converge(
    problem: Problem,
    strategy: Strategy,
    state: Climb,
    energies: list[float],
    tolerances: tuple[float, float],
    checkpoint: Path,
) -> bool:
    del energies[-1:]  # a resumed strategy yields that point again
    saved = time.monotonic()
    point: Point
    for point in strategy.points(problem, state.orbitals, len(energies), state.memory):
        change = abs(point.energy - energies[-1]) if energies else np.inf
        energies.append(point.energy)
        state.orbitals, state.memory = point.orbitals, point.memory
        log.debug("cycle %d: %.8f, gradient %.1e", len(energies) - 1, point.energy, point.gradient)
        if change < tolerances[0] and point.gradient < tolerances[1]:
            return True
        if len(energies) > strategy.max_cycles:
            break
        if time.monotonic() - saved > SAVE_SECONDS:
            state.save(checkpoint)
            saved = time.monotonic()
    return False
