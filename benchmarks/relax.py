"""Time relaxation against the paper's procedure, ASE and TorchSim, with the same weights.

    python benchmarks/relax.py [steps] [relaxations] [interfaces] [--json] [--structures N]

docs/performance.md explains the tables. It needs `make sevennet` for TorchSim, `make teacher`,
and the real systems and the bulks under CATFLOW_DATA. It uses a GPU if JAX finds one.
"""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ase.build import add_adsorbate, fcc111
from peers import METHODS, ONE_AT_A_TIME, PAPER, TORCHSIM
from processes import command, measure
from tabulate import tabulate

from catflow.core.paths import data_dir
from catflow.datasets.files import read_systems
from catflow.datasets.output import write_structures
from catflow.generation.crystals import Crystals, draw_adslab
from catflow.generation.teacher import Teacher
from catflow.potentials.architecture import Architecture
from catflow.potentials.checkpoint import Checkpoint, Potential, load_potential
from catflow.potentials.compilation import enable_compilation_cache
from catflow.potentials.families import NEQUIX
from catflow.potentials.gns import initial_params
from catflow.relaxation.scheduler import batch_nodes
from catflow.structures.convert import from_atoms, to_atoms
from catflow.structures.system import System

Row = dict[str, Any]

SEED = 99  # nothing was trained or tuned on it
SLABS = {20: (2, 3, 3), 80: (4, 5, 4), 200: (5, 10, 4), 1024: (16, 16, 4)}
# Steps and full batches that `steps` times, by the network's size and whether it is on a CPU.
TIMED = {
    ("starter", True): (20, 4),
    ("paper", True): (0, 0),
    ("starter", False): (100, 1),
    ("paper", False): (10, 1),
}
OC20_SPLIT_STEPS = 25_000 * 113
IN_PYTHON = "import catflow; catflow.relax(catflow.read({!r}))"
AS_A_JOB = (
    "import jobflow; from catflow.datasets.files import read_systems; "
    "from catflow.flows.packing import pack; from catflow.flows.relax import RelaxMaker; "
    "job = RelaxMaker().make([pack(system) for system in read_systems([{!r}])]); "
    "jobflow.run_locally(job, log=False, ensure_success=True)"
)


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    """Seconds, and the result."""
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


def generated(count: int) -> list[System]:
    """Random OC20-like adslabs."""
    rng = np.random.default_rng(SEED)
    return [replace(draw_adslab(Crystals(), rng), id=str(index)) for index in range(count)]


def rattled_slab(atoms: int) -> System:
    """O on Pt(111), with vacancies at the bottom that make up the number."""
    slab = fcc111("Pt", SLABS[atoms], a=4.0, vacuum=10)
    add_adsorbate(slab, "O", 1.5, "fcc")
    slab = slab[max(len(slab) - atoms, 0) :]
    if len(slab) < atoms:
        add_adsorbate(slab, "O", 1.5, "fcc", offset=1)
    slab.rattle(0.05, seed=SEED)
    slab.set_tags(np.where(slab.numbers == 8, 2, slab.get_tags() == 1))
    return from_atoms(slab)


def matrix_rate() -> float:
    """The best of several products of large float32 matrices, in operations a second."""
    rates, product = [], jax.jit(jax.numpy.matmul)
    for size in (1024, 2048) if jax.default_backend() == "cpu" else (8192,):
        matrix = jax.random.normal(jax.random.key(SEED), (size, size))
        seconds = [timed(lambda m: product(m, m).block_until_ready(), matrix)[0] for _ in range(6)]
        rates.append(2 * size**3 / min(seconds))
    return max(rates)


def steps(options: argparse.Namespace) -> Iterator[Row]:
    """The time of one force step for one structure, with all the work around it."""
    on_cpu, rate = jax.default_backend() == "cpu", matrix_rate()
    weights = initial_params(Architecture(), 0)
    paper = Checkpoint("force_field", Architecture(), weights, {"O": 0.0, "Pt": 0.0})
    for size in options.sizes:
        model = paper if size == "paper" else load_potential().force_field
        is_slow, potential = on_cpu and size == "paper", Potential(model)
        methods = [PAPER, "catflow mlff"]
        if not is_slow:
            methods += ["ASE LBFGS", TORCHSIM, *["catflow two_stage_bfloat16"] * (not on_cpu)]
        count, batches = TIMED[size, on_cpu]
        for atoms in (n for n in options.atoms if n <= 200 or not is_slow):
            row = {"size": size, "atoms": atoms}
            for name in methods:
                copies = 0 if name in ONE_AT_A_TIME else batches * (batch_nodes() // atoms)
                systems = [rattled_slab(atoms)] * max(copies, 1)
                METHODS[name](systems, potential, min(count, 1), 1e-9)  # compiles
                seconds, ends = timed(METHODS[name], systems, potential, count, 1e-9)
                row[f"{name} (ms)"] = 1e3 * seconds / sum(end.calls for end in ends)
            own = row["catflow mlff (ms)"] / 1e3
            yield row | {
                "speed-up": row[f"{PAPER} (ms)"] / 1e3 / own,
                "share of matrix rate": atoms * model.architecture.operations / own / rate,
                "25,000 × 113 steps (min)": OC20_SPLIT_STEPS * own / 60,
            }
    print(f"The matrix rate is {rate / 1e9:.0f} GFLOP/s on {jax.devices()[0]}", file=sys.stderr)


def relaxations(options: argparse.Namespace) -> Iterator[Row]:
    """Whole relaxations with the starter. Energies are the teacher's, in eV."""
    potential, teacher = load_potential(), Teacher(NEQUIX)
    real = read_systems([data_dir() / "oc20" / "is2re_val_20.lmdb"])
    for label, whole in (("real", real), ("generated", generated(options.structures))):
        energies, compared = {}, whole[: options.compared]
        for name, method in METHODS.items():
            systems = compared if name in ONE_AT_A_TIME else whole
            method(systems, potential, 1, 0.03)  # compiles
            seconds, ends = timed(method, systems, potential, 300, 0.03)
            labelled = teacher.label_all([end.system for end in ends[: len(compared)]])
            energies[name] = np.array([system.energy.value for system in labelled])
            row = {
                "structures": f"{len(systems)} {label}",
                "method": name,
                "an hour": 3600 * len(systems) / seconds,
                "force calls": np.mean([end.calls for end in ends]),
                "converged": sum(end.converged for end in ends),
            }
            for other in ONE_AT_A_TIME:
                if other in energies:
                    row[f"median E − {other}"] = np.median(energies[name] - energies[other])
            if name.endswith("bfloat16"):
                differences = energies[name] - energies[name.removesuffix("_bfloat16")]
                row["median |E − float32|"] = np.median(np.abs(differences))
            yield row


def interfaces(options: argparse.Namespace) -> Iterator[Row]:
    """Whole processes. The first run of each shape fills the compilation cache."""
    systems = generated(max(options.counts))
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        cases = [("catflow --help", 0, command("--help"))]
        for count in options.counts:
            file = f"{count}.extxyz"
            write_structures(Path(file), map(to_atoms, systems[:count]))
            relax = command("relax", file, "-o", "out.extxyz")
            cases += [("catflow relax, empty cache", count, relax)] * (count <= 100)
            cases.append(("catflow relax", count, relax))
            cases.append(("catflow.relax", count, IN_PYTHON.format(file)))
            cases.append(("a campaign's ML job", count, AS_A_JOB.format(file)))
        for name, count, code in cases:
            cost = measure(code, CATFLOW_CACHE=f"{folder}/cache")
            yield {"interface": name, "structures": count, "s": cost.seconds, "MB": cost.megabytes}


def main() -> None:
    """Print a table for each section, or one JSON object."""
    sections = {section.__name__: section for section in (steps, relaxations, interfaces)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="|".join(sections))
    sizes = ["starter", "paper"]
    parser.add_argument("--sizes", nargs="+", choices=sizes, default=sizes, help="for `steps`")
    atoms = list(SLABS)
    parser.add_argument(
        "--atoms", type=int, nargs="+", choices=atoms, default=atoms, help="likewise"
    )
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--structures", type=int, default=100, help="generated, for `relaxations`")
    parser.add_argument(
        "--compared", type=int, default=100, help="of those are also relaxed one at a time"
    )
    parser.add_argument(
        "--counts", type=int, nargs="+", default=[1, 100, 2000], help="for `interfaces`"
    )
    options, tables = parser.parse_args(), {}
    enable_compilation_cache()
    for name in options.sections or sections:
        tables[name] = []
        for row in sections[name](options):
            print(
                json.dumps(row, default=float, ensure_ascii=False), file=sys.stderr
            )  # as progress
            tables[name].append(row)
        if not options.json:
            print(tabulate(tables[name], "keys", "github", floatfmt=".4g"), end="\n\n")
    if options.json:
        print(json.dumps(tables, default=float, ensure_ascii=False, indent=1))


if __name__ == "__main__":
    main()
