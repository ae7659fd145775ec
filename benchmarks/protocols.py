"""Compare relaxation protocols on generated adslabs, with the teacher as the judge.

    catflow data generate generate_test -o test
    python benchmarks/protocols.py test [--potential P] [--protocol NAME ...]

The excess is the teacher's energy at the protocol's end minus that at the teacher's own minimum.
"""

import argparse

import numpy as np
from tabulate import tabulate

from catflow.datasets.files import read_systems
from catflow.generation.teacher import Teacher
from catflow.potentials.checkpoint import load_potential
from catflow.potentials.families import NEQUIX
from catflow.relaxation.engine import relax_systems
from catflow.relaxation.protocols import PROTOCOLS, get_protocol
from catflow.structures.system import System

HEADERS = ("protocol", "converged", "median steps", "mean steps", "mean excess", "median excess")


def main() -> None:
    """Print one row for each protocol, and one for no relaxation."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--potential")
    parser.add_argument("--protocol", nargs="+", default=list(PROTOCOLS))
    options = parser.parse_args()
    potential, teacher = load_potential(options.potential), Teacher(NEQUIX)
    starts = [system for system in read_systems([options.dataset]) if system.reference is not None]

    def energies(systems: list[System]) -> np.ndarray:
        return np.array([system.energy.value for system in teacher.label_all(systems)])

    minima = energies([start.at(start.reference) for start in starts])
    excess = energies(starts) - minima
    rows = [["none", 0, 0, 0, excess.mean(), np.median(excess)]]
    for name in options.protocol:
        results = relax_systems(starts, potential, get_protocol(name, potential.easy is not None))
        excess = energies([result.system for result in results]) - minima
        steps = [result.steps for result in results]
        converged = sum(result.status == "converged" for result in results)
        rows.append(
            [name, converged, np.median(steps), np.mean(steps), excess.mean(), np.median(excess)]
        )
    print(f"{len(starts)} adslabs; energies in eV")
    print(tabulate(rows, HEADERS, floatfmt=("", "", "g", ".1f", "+.3f", "+.3f")))


if __name__ == "__main__":
    main()
