"""Time the commands that compute no DFT, on small and large inputs: python benchmarks/commands.py

Relaxation, submission, large tables and the data sets have benchmarks of their own. The named set
of reactions needs CATFLOW_DATA or a network.
"""

import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import ase.build
import ase.io
from processes import command, measure

from catflow.datasets.mini import MINI_FILE

SCREEN = ("run", "screen_adsorption", "--adsorbate=CO")
MANY = ("--adsorbate=H,O,OH,N,NH,NO,CH,CHO,COOH", "--miller=111", "--miller=100", "--miller=211")
CASES = {
    "--help": ["--help"],
    "doctor": ["doctor"],
    "data list": ["data", "list"],
    "inputs qe, 6 structures": ["inputs", "qe", "mini", "-o", "few"],
    "inputs qe, 1,002": ["inputs", "qe", "many.extxyz", "-o", "many"],
    "inputs vasp, 6": ["inputs", "vasp", "mini", "-o", "few"],
    "inputs vasp, 1,002": ["inputs", "vasp", "many.extxyz", "-o", "many"],
    "plan of a validation, 6": ["run", "demo", "--dry-run"],
    "plan of a validation, 1,002": ["run", "demo", "--dataset=many.extxyz", "--dry-run"],
    "plan of a screening, 1 slab × 1 adsorbate": [*SCREEN, "--dataset=slab.cif", "--dry-run"],
    "plan of a screening, 3 facets of Cu3Au × 10": [
        *SCREEN,
        "--dataset=bulk.cif",
        *MANY,
        "--dry-run",
    ],
    "plan of MOR41": ["run", "benchmark_functionals", "--dataset=mor41", "--dry-run"],
    "screening without DFT, 1 × 1": [*SCREEN, "--dataset=slab.cif", "--set=validate.code=none"],
    **{f"its {name}": [name] for name in ("status", "advance", "table", "export", "report")},
}


def write_inputs() -> None:
    """Into the working folder."""
    ase.build.fcc111("Cu", (2, 2, 3), vacuum=8, periodic=True).write("slab.cif")
    bulk = ase.build.bulk("Cu", a=3.8, cubic=True)
    bulk[0].symbol = "Au"
    bulk.write("bulk.cif")
    many = [atoms.copy() for atoms in ase.io.read(MINI_FILE, ":") * 167]
    for index, atoms in enumerate(many):
        atoms.info["id"] = f"s{index}"
        atoms.positions[-1, 2] += 1e-4 * index
    ase.io.write("many.extxyz", many)


def main(wanted: list[str]) -> None:
    """With arguments, only the cases whose titles contain one of them."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_inputs()
        for title, words in CASES.items():
            if not wanted or any(part in title for part in wanted):
                cost = measure(command(*words), CATFLOW_HOME=str(Path("home").absolute()))
                print(f"{title:<48}{cost}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
