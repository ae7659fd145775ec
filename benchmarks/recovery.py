"""Count the hard pw.x single points that converge with and without error recovery.

    python benchmarks/recovery.py WORK_FOLDER

Repeat the command to resume.
"""

import json
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ase import Atoms
from ase.build import add_adsorbate, bcc100, fcc100, fcc111, hcp0001
from tabulate import tabulate

from catflow.dft.interface import DFTError
from catflow.dft.qe.settings import qe_settings
from catflow.structures.convert import from_atoms
from catflow.structures.system import ADSORBATE, SURFACE

CHEAP = {"ecutwfc": 22, "ecutrho": 110, "kpoint_length": 6}
PLAIN = {"mixing_mode": "plain"}  # pw.x's own default
RECKLESS = PLAIN | {"mixing_beta": 1.0}
SPIN = {"spin": True}
COLD = {"degauss": 0.002}


class Outcome(NamedTuple):
    """Of one single point."""

    energy: float | None
    failures: list[str]  # in the order in which they were met
    iterations: int  # of all runs

    def __str__(self) -> str:
        verdict = "failed" if self.energy is None else f"{self.energy:.3f} eV"
        return ", ".join([verdict, f"{self.iterations} iterations", *self.failures])


def covered(slab: Atoms, symbol: str, height: float, vacuum: float = 5.0) -> Atoms:
    """With one atom on top, and `vacuum` Å on either side."""
    add_adsorbate(slab, symbol, height, "ontop")
    slab.center(vacuum, axis=2)
    slab.set_tags(np.append(np.full(len(slab) - 1, SURFACE), ADSORBATE))
    slab.pbc, slab.info = True, {}
    return slab


def cases() -> dict[str, tuple[Atoms, dict[str, Any]]]:
    """Each structure, with what differs from the default preset."""
    two, long = (1, 1, 2), 15.0
    return {
        "magnetic: H/Ni(111)": (covered(fcc111("Ni", two), "H", 1.5), SPIN),
        "magnetic: N/Co(0001)": (covered(hcp0001("Co", two), "N", 1.6), SPIN),
        "magnetic: H/Cr(100)": (covered(bcc100("Cr", two), "H", 1.6), SPIN),
        "magnetic: N/Mn(100)": (covered(fcc100("Mn", two, a=3.6), "N", 1.6), SPIN | COLD),
        "elongated: H/Be(0001), 14 layers": (covered(hcp0001("Be", (1, 1, 14)), "H", 1.3), PLAIN),
        "elongated: H/Li(100), 10 layers": (covered(bcc100("Li", (1, 1, 10)), "H", 1.6), PLAIN),
        "elongated: Li/Pt(111), dipole": (
            covered(fcc111("Pt", two), "Li", 2.4, long),
            {"dipole": True},
        ),
        "bad mixing: H/Pt(111)": (covered(fcc111("Pt", (1, 1, 3)), "H", 1.6), RECKLESS | COLD),
        "bad mixing: N/Ni(100)": (covered(fcc100("Ni", two), "N", 1.6), RECKLESS | SPIN),
        "bad mixing: H/V(100)": (covered(bcc100("V", two), "H", 1.7, long), RECKLESS | SPIN),
        "magnetic: Co atom": (Atoms("Co", cell=(6, 6.1, 6.2), pbc=True, tags=[2]), SPIN | COLD),
        "bad mixing: H/Mo(100), 8 layers": (covered(bcc100("Mo", (1, 1, 8)), "H", 1.7), RECKLESS),
        "magnetic: H/Ni(111), 6 layers": (covered(fcc111("Ni", (1, 1, 6)), "H", 1.5), PLAIN | SPIN),
    }


def single_point(atoms: Atoms, changes: dict[str, Any], folder: Path) -> Outcome:
    """Run it, unless its outcome is in the folder."""
    path, system = folder / "outcome.json", from_atoms(atoms)
    if not path.exists():
        try:
            result = qe_settings(**CHEAP | changes).plan(system).single_point(system, folder)
            energy, failures = result.energy, [entry["failure"] for entry in result.corrections]
        except DFTError as error:
            energy = None
            failures = [*(entry["failure"] for entry in error.corrections), error.failure]
        iterations = sum(log.read_text().count("iteration #") for log in folder.glob("pw*.out"))
        path.write_text(json.dumps([energy, failures, iterations]))
    return Outcome(*json.loads(path.read_text()))


def main(work: Path) -> None:
    """Print each case, and the two counts."""
    rows = []
    for index, (name, (atoms, changes)) in enumerate(cases().items()):
        without, recovered = (
            single_point(atoms, changes | {"recovery": recovery}, work / f"{index}-{recovery}")
            for recovery in (False, True)
        )
        rows.append((name, without, recovered))
        print(*rows[-1], sep=" | ", file=sys.stderr, flush=True)
    print(tabulate([map(str, row) for row in rows], ["case", "without", "with recovery"], "github"))
    for column, label in ((1, "without"), (2, "with")):
        converged = sum(row[column].energy is not None for row in rows)
        print(f"converged {label} recovery: {converged} of {len(rows)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
