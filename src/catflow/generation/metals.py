"""Pure metals and their simple alloys, which a library of compounds lacks and users screen."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from ase import Atoms
from ase.build import bulk
from ase.data import atomic_numbers, reference_states

from catflow.core.errors import InputError

LATTICES = ("fcc", "bcc", "hcp")
TRANSITION_METALS = [*range(21, 31), *range(39, 49), *range(72, 81)]


def draw_metal(elements: Sequence[str], rng: np.random.Generator) -> Atoms:
    """A metal or an ordered alloy of two (L1₂, L1₀, B2), near RPBE's lattice constant."""
    host = _pick(elements, rng)
    lattice = _lattice(host) if rng.random() < 0.75 else "fcc"
    crystal = bulk(host, lattice, a=3.0, cubic=lattice != "hcp")
    if rng.random() < 0.5:
        crystal.symbols[: rng.integers(1, len(crystal) // 2 + 1)] = _pick(elements, rng)
    volume = sum(_volume(symbol) for symbol in crystal.symbols)
    scale = (volume / crystal.get_volume()) ** (1 / 3) * rng.normal(1.012, 0.012)
    crystal.set_cell(crystal.cell * scale, scale_atoms=True)
    return crystal


def dope(slab: Atoms, elements: Sequence[str], rng: np.random.Generator) -> None:
    """Give another metal of like size to one surface atom, the top layer, or atoms at random."""
    z, volume = slab.positions[:, 2], np.mean([_volume(symbol) for symbol in slab.symbols])
    guest = _pick(
        [s for s in _metals(elements) if 0.6 < _volume(s) / volume < 1.6] or elements, rng
    )
    choices = [z.argmax(keepdims=True), z > z.max() - 1, rng.random(len(z)) < rng.uniform(0.1, 0.5)]
    slab.numbers[choices[rng.integers(len(choices))]] = atomic_numbers[guest]


def _pick(elements: Sequence[str], rng: np.random.Generator) -> str:
    """Transition metals are three times as likely as the others."""
    metals = _metals(elements)
    weights = np.array([1 + 2 * (atomic_numbers[symbol] in TRANSITION_METALS) for symbol in metals])
    return metals[rng.choice(len(metals), p=weights / weights.sum())]


def _metals(elements: Sequence[str]) -> list[str]:
    metals = [symbol for symbol in elements if _lattice(symbol) in LATTICES]
    if not metals:
        raise InputError("`metal_share` needs an fcc, bcc or hcp metal among the `elements`")
    return metals


def _lattice(symbol: str) -> str | None:
    """ASE also calls Se and Te hcp, but with a basis that it lacks."""
    state: Any = reference_states[atomic_numbers[symbol]] or {}
    return None if "basis" in state else state.get("symmetry")


@cache
def _volume(symbol: str) -> float:
    """Measured, in Å³ for each atom."""
    crystal = bulk(symbol)
    return crystal.get_volume() / len(crystal)
