"""The named benchmark sets, from the files of Gould, Chang, Dale and Vuckovic (CC0)."""

import io
import re
from collections import defaultdict
from typing import NamedTuple
from zipfile import ZipFile

from catflow.datasets.molecular.sources import FILES, GEOMETRIES, REACTIONS, published
from catflow.datasets.unpickle import load_object
from catflow.structures.species import Reaction, Species


class ReactionSet(NamedTuple):
    """Reactions, and the species that they name. Without any, it is just a list of species."""

    reactions: list[Reaction]
    species: dict[str, Species]


class Named(NamedTuple):
    """A published set."""

    folder: str
    reactions: int
    basis: str  # the paper's; for W4-11 it names none
    is_of_molecules: bool  # each reaction takes one molecule apart, and bears its name

    @property
    def files(self) -> list[str]:
        """Those of `sources.FILES` that it needs."""
        parts = (REACTIONS.format(self.folder, part) for part in ("reacs", "coeffs", "refs"))
        return [GEOMETRIES, *parts]


SETS = {
    "tmd60": Named("tmd", 60, "def2-QZVP", True),
    "tmb50": Named("tmb", 50, "def2-TZVP", False),
    "mor41": Named("mor", 41, "def2-TZVP", False),
    "w4_11": Named("W4-11", 140, "def2-QZVP", True),
}
# What `catflow data fetch` gets for each name.
DOWNLOADS = {name: named.files for name, named in SETS.items()}
DOWNLOADS["dm21"] = [file for file in FILES if file.startswith("dm21/")]


def named_set(name: str) -> ReactionSet:
    """One of the `SETS`. Reactions without a name of their own are numbered from 1."""
    named = SETS[name]
    archive, *tables = map(published, named.files)
    with ZipFile(io.BytesIO(archive)) as members:
        geometries = load_object(io.BytesIO(members.read("EveryMol.npy")))
    reactions, species = [], {}
    lines = zip(*(table.decode().splitlines() for table in tables), strict=True)
    for number, (names, counts, reference) in enumerate(lines, 1):
        coefficients: dict[str, float] = defaultdict(float)
        for stored, count in zip(names.split(), counts.split(), strict=True):
            short = re.sub(r"^(A\d\d|M\d\dL\d\d)_", "", stored)  # TMD60's A27_Co is Co
            species[short] = _species(short, geometries[f"{named.folder}:{stored}"])
            coefficients[short] += float(count)
        label = next(iter(coefficients)) if named.is_of_molecules else str(number)
        reactions.append(Reaction(label, dict(coefficients), float(reference)))
    return ReactionSet(reactions, species)


def _species(name: str, stored: dict) -> Species:
    symbols, positions = zip(*stored["Geometry"], strict=True)
    return Species(name, list(symbols), list(positions), stored["Charge"], stored["Unpaired"])
