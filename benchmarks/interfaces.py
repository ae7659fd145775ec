"""Time catflow through the interfaces that users call, with a warm compilation cache.

    python benchmarks/interfaces.py [--structures N]

The structures are random adslabs from a seed that nothing was trained or tuned on.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import ase.io
import numpy as np
from ase import Atoms
from ase.optimize import LBFGS
from tabulate import tabulate

import catflow
from catflow.training.sampling import Chemistry, draw_surface, place_randomly

CATFLOW = Path(sys.executable).with_name("catflow")


def adslabs(count: int) -> list[Atoms]:
    """Adslabs of 2×2 to 3×3 cells."""
    rng, chemistry = np.random.default_rng(99), Chemistry(surface_cells=["2x2", "3x2", "3x3"])
    return [
        place_randomly(*draw_surface(chemistry, rng), rng, (0.0, 0.9), 15) for _ in range(count)
    ]


def seconds(work: Callable[[], object]) -> float:
    """The time of a second call."""
    work()
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def command(*arguments: object) -> Callable[[], object]:
    """A call of the `catflow` command."""
    return lambda: subprocess.run([CATFLOW, *map(str, arguments)], check=True, capture_output=True)


def with_ase(structures: list[Atoms]) -> None:
    """The same ML-FF and threshold under ASE's optimiser, one structure at a time."""
    calculator = catflow.GNSCalculator()
    for start in structures:
        atoms = start.copy()
        atoms.calc = calculator
        LBFGS(atoms, logfile=None).run(fmax=0.03, steps=300)


def main() -> None:
    """Print one row for each interface."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--structures", type=int, default=50)
    count = parser.parse_args().structures
    structures = adslabs(count)
    with tempfile.TemporaryDirectory() as folder:
        many, output = Path(folder, "in.extxyz"), Path(folder, "out.extxyz")
        ase.io.write(many, structures)
        cases = {
            "catflow --help": command("--help"),
            "catflow relax, 1 structure": command("relax", f"{many}@0", "-o", output),
            f"catflow relax, {count}": command("relax", many, "-o", output),
            f"catflow inputs qe, {count}": command("inputs", "qe", many, "-o", folder),
            f"catflow.relax, {count}": lambda: catflow.relax(structures),
            f"ASE's LBFGS over GNSCalculator, {count}": lambda: with_ase(structures),
        }
        rows = [(name, seconds(work)) for name, work in cases.items()]
    print(tabulate(rows, ("interface", "seconds"), floatfmt=".2f"))


if __name__ == "__main__":
    main()
