"""Time fetching, converting and reading data sets, at one size and at ten times that.

    python benchmarks/data.py [STRUCTURES]

The archives are made here in OC20's layout and served on the loopback interface. Each figure is
of a whole process, start-up included.
"""

import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import ase.io
import numpy as np
from ase import Atoms
from processes import command, measure

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from datasets import archives

from catflow.structures import adslabs

S2EF = "s2ef_train_200K"
OWN = {"CATFLOW_CACHE": "cache", "CATFLOW_DATA": "data", "no_proxy": "127.0.0.1"}
SHARDS = "from catflow.datasets.shards import *; found = ShardSet(shards_of([{!r}]))"


def structures(count: int) -> list[Atoms]:
    """Adslabs of 74 atoms, like OC20's average, each with a cell of its own."""
    slab = adslabs.build_slab("Cu", "111", 3.68, "3x3", layers=8, fixed_layers=5)
    adslab = adslabs.place(slab, adslabs.adsorbate("CO"), slab.info["sites"]["ontop"] + (0, 0, 2))
    rng, made = np.random.default_rng(0), [adslab.copy() for _ in range(count)]
    for atoms in made:
        atoms.set_cell(atoms.cell * rng.uniform(1, 1.1), scale_atoms=True)
        atoms.positions += rng.normal(0, 0.05, atoms.positions.shape)
    return made


def cases(count: int) -> dict[str, str]:
    """Write the inputs, and return the code to time."""
    made, members = structures(count), {}
    for number in range(4):
        members |= archives.s2ef_members(S2EF, number, made[number::4])
    s2ef = archives.write_tar(Path(f"served/{S2EF}.tar"), members)
    edges, members = archives.tensor(np.zeros(34_000)), {}
    for number, split in enumerate(("id", "ood_ads", "ood_cat", "ood_both")):
        members |= archives.is2re_member(f"all/val_{split}", made[number::4], edge_index=edges)
    is2re = archives.write_tar(Path(f"served/{archives.IS2RE}.tar.gz"), members)
    ase.io.write("own.extxyz", made)
    return {
        "fetch IS2RE": command("data", "fetch", "id", "--md5", is2re),
        "fetch S2EF": command("data", "fetch", "s2ef_200k", "--md5", s2ef),
        "convert extxyz": SHARDS.format("own.extxyz"),
        "stream shards": SHARDS.format("s2ef_200k") + "; sum(map(len, found))",
        "sample 100": SHARDS.format("s2ef_200k") + "; [found[i % len(found)] for i in range(100)]",
        "read shards": "import catflow; catflow.read('s2ef_200k')",
        "read extxyz": "import catflow; catflow.read('own.extxyz')",
    }


def main(count: int) -> None:
    """Print one line for each case and size."""
    for size in (count, 10 * count):
        with (
            tempfile.TemporaryDirectory() as folder,
            chdir(folder),
            archives.serving(Path(folder, "served")) as server,
        ):
            for name, code in cases(size).items():
                cost = measure(code, CATFLOW_MIRROR=server.url, **OWN)
                print(f"{name:<16}{size:>8} {cost}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 500)
