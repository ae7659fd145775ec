"""Check that the paper's network learns, and that memory does not grow with the data.

python benchmarks/training.py
"""

import tempfile
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

from processes import command, measure

from catflow.datasets.files import read_systems
from catflow.datasets.shards import write_shards
from catflow.structures.system import System

FRAMES_PER_ADSLAB = 100  # OC20 has about as many


def assignments(prefix: str = "", **values: object) -> list[str]:
    """Options of the form --set KEY=VALUE."""
    return [f"--set={prefix}{key}={value}" for key, value in values.items()]


def generate() -> None:
    """Relaxations of C on Pt(100), labelled by ASE's EMT."""
    cell = assignments(
        "fcc.", hosts="[Pt]", facets="[100]", surface_cells="[1x1]", adsorbates="[C]"
    )
    recipe = assignments(teacher="ase.calculators.emt:EMT", adslabs=30)
    measure(command("data", "generate", "generate_fcc", "-o", "emt", *recipe, *cell))


def paper_size() -> None:
    """The paper's recipe, with batches and a warm-up that suit a CPU."""
    small = {"steps": 30, "batch_atoms": 16, "batches_per_step": 1, "precision": "float32"}
    checks = {"validate_every": 10, "validation_size": 12, "data": "[emt]", "validation": "[]"}
    changes = assignments("force_field.", **small, **checks, warmup_steps=5, learning_rate=3e-5)
    cost = measure(command("train", "train_paper", "-o", "paper", "--set=easy=null", *changes))
    print(f"The paper's size: {cost}\n{Path('paper/force_field/curves.csv').read_text()}")


def copies(frames: list[System], count: int) -> Iterator[System]:
    """Frames of 64 atoms or more. Each run of them has a cell of its own, as an adslab does."""
    for index in range(count):
        frame, adslab = frames[index % len(frames)], index // FRAMES_PER_ADSLAB
        tiled = {
            name: getattr(frame, name).repeat(16, axis=0)
            for name in ("numbers", "tags", "fixed", "forces")
        }
        shifts = [a * frame.cell[0] + b * frame.cell[1] for a in range(4) for b in range(4)]
        positions = (frame.positions[:, None] + shifts).reshape(-1, 3)
        cell = frame.cell * [[4], [4], [1 + adslab / 1000]]
        yield replace(frame, **tiled, positions=positions, cell=cell, reference=None)


def memory() -> None:
    """The starter's network, on data sets of two sizes. The first run only compiles."""
    frames, short = (
        read_systems(["emt"]),
        assignments("force_field.", steps=50, validation_size=100),
    )
    for run, count in enumerate((20_000, 20_000, 200_000)):
        if not Path(f"data{count}").exists():
            write_shards(copies(frames, count), f"data{count}")
        options = ("--dataset", f"data{count}", "-o", f"run{run}", *short)
        cost = measure(command("train", "train_starter_guide", *options))
        size = sum(file.stat().st_size for file in Path(f"data{count}").iterdir()) / 2**20
        if run:
            print(f"{count:>7} structures, {size:.0f} MB on disk: {cost}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        generate()
        paper_size()
        memory()
