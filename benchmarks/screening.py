"""Compare `screen_adsorption` with pw.x's own BFGS on every placement.

    python benchmarks/screening.py WORK_FOLDER [--exhaustive-only]

Repeat the command to resume.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import ase.io
from ase import Atoms
from engines import program
from tabulate import tabulate

from catflow.datasets.surfaces import read_slabs
from catflow.dft.qe.settings import qe_settings
from catflow.structures.anomalies import find_anomalies
from catflow.structures.facets import Cut
from catflow.structures.geometry import max_force
from catflow.structures.molecules import named_adsorbate
from catflow.structures.placements import Surface
from catflow.structures.system import System

ADSORBATES, RANDOM_SITES, SEED = ("*H", "*NH"), 1, 0
FMAX, MAX_EVALUATIONS = 0.03, 60
CHEAP = {"ecutwfc": 22, "ecutrho": 88, "kpoint_length": 7.5, "degauss": 0.03}


class Run(NamedTuple):
    """The end of one placement's relaxation."""

    adsorbate: str
    placement: str
    evaluations: int
    energy: float
    converged: bool
    anomalies: tuple[str, ...]
    end: System


def write_slab(path: Path) -> None:
    """Two layers of the B2 alloy ScRu(110), chosen for its cheap pseudopotentials."""
    a = 3.22
    b, d = a * 2**0.5, a / 2**0.5
    positions = [(0, 0, 0), (a / 2, b / 2, 0), (0, b / 2, d), (a / 2, 0, d)]
    ase.io.write(path, Atoms("ScRuScRu", positions, tags=[0, 0, 1, 1], cell=[a, b, d + 10], pbc=1))


def bfgs(adsorbate: str, placement: str, start: System, folder: Path, limit: int) -> Run:
    """pw.x's own optimiser."""
    end = qe_settings("adsorption", **CHEAP).plan(start).relax(start, folder, FMAX, limit)
    converged, final = max_force(end.forces, start.fixed) < FMAX, start.at(end.positions)
    anomalies = find_anomalies(start, final)
    run = Run(adsorbate, placement, end.evaluations, end.energy, converged, anomalies, final)
    print(*run[:-1], file=sys.stderr, flush=True)
    return run


def exhaustive(slab: Path, name: str, folder: Path) -> tuple[list[Run], float]:
    """A run from every placement, and the lowest energy without an anomaly.

    If the lowest run was cut off, it goes on to its minimum. Those evaluations are not counted.
    """
    surface = Surface(*read_slabs(str(slab), Cut()))
    runs = [
        bfgs(name, placement, start, folder / f"{name[1:]}-{placement}", MAX_EVALUATIONS)
        for placement, start in surface.placements(named_adsorbate(name), RANDOM_SITES, SEED)
    ]
    best = min((run for run in runs if not run.anomalies), key=lambda run: run.energy)
    if best.converged:
        return runs, best.energy
    further = bfgs(name, "further", best.end, folder / f"{name[1:]}-further", MAX_EVALUATIONS)
    return runs, min(best.energy, further.energy)


def screened(slab: Path, folder: Path) -> list[dict[str, Any]]:
    """The placements of `catflow run screen_adsorption`, which keeps its own search defaults."""
    settings = {f"qe.{key}": value for key, value in CHEAP.items()}
    settings |= {"validate.fmax": FMAX, "validate.max_steps": MAX_EVALUATIONS, "gas.box": 8}
    settings |= {"screen.random_sites": RANDOM_SITES, "seed": SEED}
    options = [f"--set={key}={value}" for key, value in settings.items()]
    options += [f"--adsorbate={name}" for name in ADSORBATES]
    environment = os.environ | {"CATFLOW_HOME": str(folder)}
    environment.pop("CATFLOW_MONGO_URI", None)
    run = [program("catflow"), "run", "screen_adsorption", f"--dataset={slab}", "--name=screening"]
    if subprocess.run([*run, *options], env=environment).returncode > 1:
        sys.exit("the screening did not start")
    table = [program("catflow"), "table", "screening", "--per-structure", "--format=json"]
    return json.loads(subprocess.check_output(table, env=environment))


def comparison(
    runs: Sequence[Run], lowest: float, entries: Sequence[dict[str, Any]]
) -> dict[str, Any]:
    """For one adsorbate. A DFT job that failed counts with all the evaluations that it may take."""
    assert {run.placement for run in runs} == {entry["placement"] for entry in entries}
    minima = [run.energy for run in runs if run.converged and not run.anomalies]
    best = next((entry for entry in entries if entry["rank"] == 1), None)
    failed = sum(entry["fate"] == "failed" and bool(entry["ml_rank"]) for entry in entries)
    spent = sum(entry["dft_evaluations"] or 0 for entry in entries) + failed * MAX_EVALUATIONS
    return {
        "adsorbate": runs[0].adsorbate,
        "placements": len(runs),
        "cut off": sum(not run.converged for run in runs),
        "anomalous": sum(bool(run.anomalies) for run in runs),
        "range of the others (eV)": max(minima) - min(minima),
        "exhaustive": sum(run.evaluations for run in runs),
        "screening": spent,
        "above the exhaustive minimum (eV)": best and best["dft_energy"] - lowest,
    }


def main() -> None:
    """Run whatever is not finished, and print the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--exhaustive-only", action="store_true", help="run the baseline, and stop")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    write_slab(slab := options.folder / "ScRu110.extxyz")
    baselines = {name: exhaustive(slab, name, options.folder / "exhaustive") for name in ADSORBATES}
    if options.exhaustive_only:
        return
    entries = screened(slab, options.folder / "screening")
    lines = [
        comparison(*baselines[name], [entry for entry in entries if entry["adsorbate"] == name])
        for name in ADSORBATES
    ]
    print(f"\n{tabulate(lines, 'keys', 'github', floatfmt='.3f')}")
    ours, theirs = (sum(line[key] for line in lines) for key in ("screening", "exhaustive"))
    print(f"{ours} / {theirs} DFT evaluations = {ours / theirs:.3f}")


if __name__ == "__main__":
    main()
