"""Random adslabs of fcc metals, small enough for a laptop's DFT."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from ase import Atoms
from ase.data import atomic_numbers, covalent_radii

from catflow.core.errors import InputError, unknown
from catflow.datasets.mini import ENTRIES, LATTICE_CONSTANTS, combination
from catflow.structures.adslabs import (
    ADSORBATES,
    FACETS,
    SURFACE_CELLS,
    adsorbate,
    build_slab,
    place,
)
from catflow.structures.convert import from_atoms
from catflow.structures.slabs import lowered
from catflow.structures.system import System

MAX_DRAWS = 10_000


@dataclass(frozen=True)
class Chemistry:
    """What to draw from. A name that is listed twice is drawn twice as often."""

    hosts: list[str] = field(default_factory=lambda: list(LATTICE_CONSTANTS))
    facets: list[str] = field(default_factory=lambda: list(FACETS))
    surface_cells: list[str] = field(default_factory=lambda: ["1x1", "2x1", "c2x2", "2x2"])
    adsorbates: list[str] = field(default_factory=lambda: list(ADSORBATES))
    alloy_share: float = 0.3
    only: list[str] = field(default_factory=list)  # combinations such as "H/Pt(111)"
    exclude: list[str] = field(default_factory=list)  # those of `mini` are always left out

    def __post_init__(self) -> None:
        for kind, names, valid in (
            ("element", self.hosts, atomic_numbers),
            ("facet", self.facets, FACETS),
            ("surface cell", self.surface_cells, SURFACE_CELLS),
            ("adsorbate", self.adsorbates, ADSORBATES),
        ):
            if not names:
                raise InputError(f"at least one {kind} is needed")
            for name in names:
                if name not in valid:
                    raise InputError(unknown(kind, name, valid))
        for name in (*self.only, *self.exclude):
            parts = re.fullmatch(r"(\w+)/((?:[A-Z][a-z]?)+)\((\d+)\)", name)
            if not parts or parts[1] not in ADSORBATES or parts[3] not in FACETS:
                raise InputError(f"{name!r} is no combination such as 'CO/Pt(111)'")
            metals = re.findall("[A-Z][a-z]?", parts[2])
            if metals != sorted(set(metals) & atomic_numbers.keys()):
                raise InputError(f"{name!r}: name its metals once each, in alphabetical order")

    def allows(self, name: str) -> bool:
        """Whether the surface-adsorbate combination `name` may be drawn."""
        held_out = name in self.exclude or any(name == entry.combination for entry in ENTRIES)
        return not held_out and (not self.only or name in self.only)


def draw_fcc_adslab(chemistry: Chemistry, rng: np.random.Generator) -> System:
    """An unrelaxed adslab."""
    return from_atoms(_placed(*draw_surface(chemistry, rng), rng))


def draw_surface(chemistry: Chemistry, rng: np.random.Generator) -> tuple[Atoms, str]:
    """A slab and the name of an adsorbate; `slab.info["combination"]` names the two.

    An alloy counts as the metal of its top layer, so a pure skin is held out with its metal.
    """
    for _ in range(MAX_DRAWS):
        facet, name = _pick(chemistry.facets, rng), _pick(chemistry.adsorbates, rng)
        slab = _draw_slab(chemistry, facet, rng)
        top = slab.positions[:, 2] > slab.positions[:, 2].max() - 0.1
        metals = "".join(sorted(set(slab.symbols[top])))
        slab.info["combination"] = combination(name, metals, facet)
        if chemistry.allows(slab.info["combination"]):
            return slab, name
    raise InputError("`only` and `exclude` leave no surface-adsorbate combination to draw")


def _placed(slab: Atoms, name: str, rng: np.random.Generator) -> Atoms:
    """The adsorbate near a site, tilted, and up to 0.9 Å from touching the slab."""
    molecule = adsorbate(name)
    molecule.rotate(rng.normal(0, 15), "y")
    molecule.rotate(rng.uniform(0, 360), "z")
    site = slab.info["sites"][_pick(list(slab.info["sites"]), rng)]
    molecule.translate(site + np.append(rng.normal(0, 0.35, 2), 0))
    molecule = lowered(slab, molecule, np.full(len(molecule), rng.uniform(0, 0.9)))
    return place(slab, molecule, molecule.positions[0])


def _draw_slab(chemistry: Chemistry, facet: str, rng: np.random.Generator) -> Atoms:
    host = _pick(chemistry.hosts, rng)
    layers = int(rng.choice([3, 3, 3, 4])) + (facet == "110")
    cell = _pick(chemistry.surface_cells, rng)
    slab = build_slab(host, facet, 4.0, cell, layers, int(rng.integers(1, layers)), vacuum=18.0)
    if rng.random() < chemistry.alloy_share:
        slab.symbols[rng.random(len(slab)) < rng.uniform(0.2, 0.5)] = _pick(chemistry.hosts, rng)
    scale = np.mean([_lattice_constant(s) for s in slab.symbols]) * rng.normal(1, 0.01) / 4.0
    slab.set_cell(slab.cell * scale, scale_atoms=True, apply_constraint=False)
    slab.info["sites"] = {name: site * scale for name, site in slab.info["sites"].items()}
    return slab


def _lattice_constant(symbol: str) -> float:
    """That of the fcc crystal, estimated from the covalent radius where it is not listed."""
    spacing = max(2 * covalent_radii[atomic_numbers[symbol]], 2.5)
    return LATTICE_CONSTANTS.get(symbol, float(np.sqrt(2) * spacing))


def _pick(names: Sequence[str], rng: np.random.Generator) -> str:
    return names[int(rng.integers(len(names)))]
