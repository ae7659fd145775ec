"""Random OC20-like adslabs: low-index surfaces of crystals of one to three elements."""

import gzip
import json
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
from ase import Atoms
from ase.data import atomic_numbers, chemical_symbols
from scipy.optimize import nnls
from scipy.spatial.transform import Rotation

from catflow.core.errors import InputError, one_line, require_positive, unknown
from catflow.core.paths import data_dir
from catflow.datasets.mini import ENTRIES
from catflow.generation.fragments import draw_fragment
from catflow.generation.metals import dope, draw_metal
from catflow.structures.slabs import cut_slab, lateral_images, lowered
from catflow.structures.system import ADSORBATE, SUBSURFACE, SURFACE, System
from catflow.structures.tags import NON_METALS, oc20_tags

OC20_SLAB_ELEMENTS = (
    "H B C N Na Al Si P S Cl K Ca Sc Ti V Cr Mn Fe Co Ni Cu Zn Ga Ge As Se Rb Sr Y Zr Nb Mo Tc Ru "
    "Rh Pd Ag Cd In Sn Sb Te Cs Hf Ta W Re Os Ir Pt Au Hg Tl Pb Bi"
)
OC20_CHAINS = (
    "H O O C C N N CO CO OC CC CC CCO CCO CCO OCC OCC COC OCCO OCCO CN NN NN NO ON NNO ONO"
)
LARGEST_BULK = 16  # atoms
MAX_DRAWS = 300
# Terraces and, less often, steps. One that is listed twice is drawn twice as often.
METAL_FACETS = (
    "111",
    "111",
    "111",
    "100",
    "100",
    "001",
    "110",
    "110",
    "211",
    "211",
    "210",
    "221",
    "310",
    "311",
)
DOPED_SHARE = 0.35  # of the metals' slabs


@dataclass(frozen=True)
class Crystals:
    """What to draw from. A chain that is listed twice is drawn twice as often."""

    # Gzipped JSON: a list of {"structure": pymatgen's dict}. A relative path is in CATFLOW_DATA.
    bulks: str = "bulks/mp_binaries.json.gz"
    elements: list[str] = field(default_factory=OC20_SLAB_ELEMENTS.split)
    substituted_share: float = 0.6  # of crystals, in which sites go to an element of like size
    metal_share: float = 0.0  # of slabs, which are cut from metals and their simple alloys instead
    chains: list[str] = field(default_factory=OC20_CHAINS.split)
    thickness: tuple[float, float] = (5.0, 8.0)  # Å
    width: tuple[float, float] = (3.5, 7.0)  # Å, at least; more if the adsorbate needs it
    max_atoms: int = 32  # of the slab
    both_faces: bool = False  # an adsorbate below too, so that no label is spent on a bare face

    def __post_init__(self) -> None:
        require_positive(self, "max_atoms")
        for symbol in self.elements:
            if symbol not in atomic_numbers:
                raise InputError(unknown("element", symbol, atomic_numbers))
        for chain in self.chains or [""]:
            if not re.fullmatch("H|[CNO]+", chain):
                raise InputError(f"{chain!r} is no chain of C, N and O, such as 'OCC', nor 'H'")


def draw_adslab(crystals: Crystals, rng: np.random.Generator) -> System:
    """An unrelaxed adslab with OC20's tags. It never pairs a metal and an adsorbate of `mini`."""
    library = _library(crystals.bulks, tuple(crystals.elements))
    is_metal = bool(crystals.metal_share) and rng.random() < crystals.metal_share
    for _ in range(MAX_DRAWS):
        chains = rng.choice(crystals.chains, 1 + crystals.both_faces)
        molecules = [_oriented(draw_fragment(str(chain), rng), rng) for chain in chains]
        if is_metal:
            bulk = draw_metal(crystals.elements, rng)
        else:
            bulk = library.draw(rng.random() < crystals.substituted_share, rng)
        extent = max(np.ptp(molecule.positions[:, :2], axis=0).max() for molecule in molecules)
        width = max(rng.uniform(*crystals.width), extent + 2.8)
        slab = _draw_slab(crystals, bulk, width, is_metal, rng)
        if slab and is_metal and rng.random() < DOPED_SHARE:
            dope(slab, crystals.elements, rng)
        if slab and not _resembles_mini(slab, molecules):
            return _covered(slab, molecules, rng)
    raise InputError("no slab fits `max_atoms`; raise it, or lower `width` or `thickness`")


class _Library:
    """Crystals, weighted so that all elements are about equally frequent."""

    def __init__(self, bulks: list[Atoms]) -> None:
        self.bulks = bulks
        counts = np.array([np.bincount(b.numbers, minlength=len(chemical_symbols)) for b in bulks])
        shares = counts / counts.sum(axis=1, keepdims=True)
        rarity = 1 / np.maximum((counts > 0).sum(axis=0), 1)
        rarity[:8] /= 3  # hydrides, borides, carbides and nitrides are a small part of OC20
        self.weights = (counts > 0) @ rarity / ((counts > 0) @ rarity).sum()
        self.elements = np.flatnonzero(counts.any(axis=0))
        # Each element's volume in Å³, fitted to relative errors.
        per_atom = np.array([bulk.get_volume() / len(bulk) for bulk in bulks])
        self.volumes = np.maximum(nnls(shares / per_atom[:, None], np.ones(len(bulks)))[0], 3.0)

    def draw(self, substituted: bool, rng: np.random.Generator) -> Atoms:
        """A crystal at about RPBE's lattice constant, which is 1 % above PBE's."""
        bulk = self.bulks[rng.choice(len(self.bulks), p=self.weights)].copy()
        before = self.volumes[bulk.numbers].sum()
        if substituted:
            old = rng.choice(bulk.numbers)
            sites = bulk.numbers == old
            if rng.random() < 0.6:  # only some of them, for a ternary
                sites &= rng.random(len(bulk)) < 0.5
            bulk.numbers[sites] = self._similar(old, rng)
        scale = (self.volumes[bulk.numbers].sum() / before) ** (1 / 3) * rng.normal(1.01, 0.004)
        bulk.set_cell(bulk.cell * scale, scale_atoms=True)
        return bulk

    def _similar(self, number: int, rng: np.random.Generator) -> int:
        alike = np.isin(self.elements, NON_METALS) == (number in NON_METALS)
        mismatch = np.log(self.volumes[self.elements] / self.volumes[number])
        weights = alike * np.exp(-((mismatch / 0.4) ** 2))
        return rng.choice(self.elements, p=weights / weights.sum())


@cache
def _library(name: str, elements: tuple[str, ...]) -> _Library:
    path, bulks = data_dir() / Path(name).expanduser(), []
    try:
        for entry in json.loads(gzip.decompress(path.read_bytes())):
            sites, cell = entry["structure"]["sites"], entry["structure"]["lattice"]["matrix"]
            symbols = [site["species"][0]["element"] for site in sites]
            if len(sites) <= LARGEST_BULK and set(symbols) <= set(elements):
                bulks.append(Atoms(symbols, [site["xyz"] for site in sites], cell=cell, pbc=True))
    except (OSError, EOFError, ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"{path}: no list of bulks (see docs/training.md): {one_line(error)}"
        ) from None
    if not bulks:
        raise InputError(f"{path}: no bulk has only these elements and up to {LARGEST_BULK} atoms")
    return _Library(bulks)


def _draw_slab(
    crystals: Crystals, bulk: Atoms, width: float, is_metal: bool, rng: np.random.Generator
) -> Atoms | None:
    """Several facets are tried, or crystals with large cells would hardly ever be drawn."""
    for _ in range(6):
        if is_metal:
            miller = np.array(list(rng.choice(METAL_FACETS)), int)
        else:
            miller = rng.choice([-2, -1, 0, 1, 2], 3, p=[0.05, 0.22, 0.36, 0.27, 0.1])
        if miller.any():
            thickness = rng.uniform(*crystals.thickness)
            slab = cut_slab(bulk, tuple(miller), thickness, width, rng.random())
            if 4 <= len(slab) <= crystals.max_atoms and np.ptp(slab.positions[:, 2]) > 2.5:
                return slab
    return None


def _resembles_mini(slab: Atoms, molecules: list[Atoms]) -> bool:
    z = slab.positions[:, 2]
    faces = [set(slab.symbols[z > z.max() - 1]), set(slab.symbols[z < z.min() + 1])]
    return any(
        face == {entry.metal} and sorted(molecule.symbols) == sorted(entry.adsorbate)
        for face, molecule in zip(faces, molecules, strict=False)
        for entry in ENTRIES
    )


def _oriented(molecule: Atoms, rng: np.random.Generator) -> Atoms:
    angles = [rng.uniform(0, 360), rng.normal(0, 20), rng.uniform(0, 360)]
    molecule.positions = Rotation.from_euler("zyz", angles, degrees=True).apply(molecule.positions)
    return molecule


def _covered(slab: Atoms, molecules: list[Atoms], rng: np.random.Generator) -> System:
    adslab = slab + _on_a_site(slab, molecules[0], rng)
    tags = np.where(np.arange(len(adslab)) < len(slab), SURFACE, ADSORBATE)
    system = System("", adslab.numbers, adslab.positions, slab.cell[:], slab.pbc, tags, tags < 0)
    # With only the adsorbate tagged, the surface is found by OC20's rule.
    tags = oc20_tags(System(**vars(system) | {"tags": tags * (tags == ADSORBATE)}))
    for molecule in molecules[1:]:
        slab.positions[:, 2] *= -1
        below = _on_a_site(slab, molecule, rng)
        below.positions[:, 2] *= -1
        adslab, tags = adslab + below, np.append(tags, below.get_tags())
    return System(
        "", adslab.numbers, adslab.positions, slab.cell[:], slab.pbc, tags, tags == SUBSURFACE
    )


def _on_a_site(slab: Atoms, molecule: Atoms, rng: np.random.Generator) -> Atoms:
    """Near a top, bridge or hollow site, at covalent distance, as OC20's adsorbates start."""
    images = lateral_images(slab).reshape(-1, 3)
    outer = images[images[:, 2] > images[:, 2].max() - 1.5, :2]
    point = rng.random(2) @ slab.cell[:2, :2]
    nearest = np.argsort(np.linalg.norm(outer - point, axis=1))[: rng.integers(1, 4)]
    molecule.translate([*(outer[nearest].mean(axis=0) + rng.normal(0, 0.1, 2)), 0])
    gaps = np.full(len(molecule), rng.uniform(-0.25, 0.3))
    gaps[0] = rng.choice([0, rng.uniform(-0.2, 0.6)])
    return lowered(slab, molecule, gaps)
