"""The time of one force call against the number of atoms."""

import time
from dataclasses import dataclass
from math import isqrt
from pathlib import Path

import jax
import numpy as np
from ase.build import fcc111
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from catflow.analysis.figures import BLUE, GREY, HEIGHT, WIDTH
from catflow.core.errors import CatflowError, InputError, require_positive
from catflow.experiments.interface import Outcome
from catflow.potentials.backends import Backend
from catflow.potentials.calculator import backend_of
from catflow.potentials.checkpoint import STARTER
from catflow.potentials.loading import get_potential
from catflow.structures.convert import as_given
from catflow.structures.system import System

LAYERS, MAX_ATOMS = 4, 10_000


@dataclass(frozen=True)
class SystemSize:
    """docs/paper.md explains each key."""

    atoms: list[int]
    potential: str = STARTER
    repeats: int = 5

    def __post_init__(self) -> None:
        require_positive(self, "repeats")
        if len(set(self.atoms)) < 2 or any(
            n % LAYERS or not 0 < n <= MAX_ATOMS for n in self.atoms
        ):
            raise InputError(f"atoms: give two or more multiples of {LAYERS}, up to {MAX_ATOMS:,}")

    def plan(self) -> str:
        """The sizes."""
        get_potential(self.potential).require_elements([_slab(LAYERS)])
        return f"{self.repeats} force calls on each of {len(set(self.atoms))} Cu(111) slabs"

    def run(self, folder: Path) -> Outcome:
        """Time each size."""
        backend, sizes = backend_of(get_potential(self.potential)), sorted(set(self.atoms))
        times = [self._milliseconds(backend, _slab(size)) for size in sizes]
        points = list(zip(sizes, times, strict=True))
        exponent = np.polyfit(np.log(sizes[-3:]), np.log(times[-3:]), 1)[0]
        remark = (
            f"On the largest slabs the time goes with atoms^{exponent:.2f}; JAX's device is "
            f"{jax.devices()[0].device_kind}. The paper found it linear on a V100."
        )
        return Outcome(
            ("atoms", "ms", "ms per atom"),
            [[str(size), f"{ms:.1f}", f"{ms / size:.3f}"] for size, ms in points],
            remark,
            [{"atoms": size, "milliseconds": ms} for size, ms in points],
            _figure(np.array(sizes), times),
        )

    def _milliseconds(self, backend: Backend, slab: System) -> float:
        """The median, neighbour search included. The first call compiles, and does not count."""
        rng, times = np.random.default_rng(0), []
        for _ in range(self.repeats + 1):
            rattled = slab.at(slab.positions + rng.normal(0, 0.02, slab.positions.shape))
            started = time.perf_counter()
            if isinstance(answer := backend.predict([rattled])[0], str):
                raise CatflowError(f"{len(slab)} atoms: {answer}")
            times.append(1000 * (time.perf_counter() - started))
        return float(np.median(times[1:]))


def _slab(atoms: int) -> System:
    area = atoms // LAYERS
    width = max(side for side in range(1, isqrt(area) + 1) if area % side == 0)
    slab = fcc111("Cu", (area // width, width, LAYERS), a=3.68, vacuum=10, periodic=True)
    slab.set_tags(slab.get_tags() == 1)
    return as_given(slab, str(atoms), "")


def _figure(sizes: np.ndarray, times: list[float]) -> Figure:
    figure = Figure((WIDTH, HEIGHT), layout="constrained")
    axes = figure.add_subplot(xlabel="atoms", ylabel="one force call (ms)")
    axes.loglog(sizes, times, "o-", color=BLUE, label="measured")
    axes.loglog(sizes, sizes * min(times / sizes), ":", color=GREY, label="linear")
    axes.set_xticks(sizes, map(str, sizes))
    axes.set_xticks([], minor=True)
    axes.yaxis.set_major_formatter("{x:g}")  # the default needs mathtext, which the style has off
    axes.yaxis.set_minor_formatter(LogFormatter())
    axes.legend()
    return figure
