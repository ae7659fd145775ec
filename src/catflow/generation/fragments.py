"""Random adsorbates of the kinds in OC20: chains of C, N and O with any number of H."""

import numpy as np
from ase import Atoms
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from catflow.structures.system import ADSORBATE

VALENCE = {"H": 1, "C": 4, "N": 3, "O": 2}
RADIUS = {"H": 0.31, "C": 0.77, "N": 0.71, "O": 0.66}  # Å, in single bonds
SHORTEST_MULTIPLE_BOND = 0.82  # of a single bond's length
DOWN = np.array([0.0, 0.0, -1.0])


def draw_fragment(chain: str, rng: np.random.Generator) -> Atoms:
    """The atoms of `chain`, such as "OCC", bonded in a row. The first, at the origin, binds.

    Each gets up to as many H as it can take, and the surface lies towards -z.
    """
    while True:
        fragment = _grow(chain, rng)
        # Bonded pairs aside, no two atoms may be as close as a bond.
        if (pdist(fragment.positions) < 1.55).sum() < len(fragment):
            return fragment


def _grow(chain: str, rng: np.random.Generator) -> Atoms:
    links = [(index > 0) + (index < len(chain) - 1) for index in range(len(chain))]
    room = [VALENCE[symbol] - bonds for symbol, bonds in zip(chain, links, strict=True)]
    room[0] -= chain[0] != "O" or len(chain) > 1 or rng.random() < 0.7  # water binds as it is
    hydrogens = [int(rng.integers(most + 1)) for most in room]
    symbols, positions = list(chain), np.zeros((len(chain), 3))
    behind, extra = DOWN, []
    for index, symbol in enumerate(chain):
        has_next = index < len(chain) - 1
        directions = _bond_directions(behind, hydrogens[index] + has_next, rng)
        if has_next:
            behind, length = -directions.pop(0), RADIUS[symbol] + RADIUS[chain[index + 1]]
            if hydrogens[index + 1] < room[index + 1]:
                length *= rng.uniform(SHORTEST_MULTIPLE_BOND, 1)
            positions[index + 1] = positions[index] - length * behind
        extra += [positions[index] + (RADIUS[symbol] + RADIUS["H"]) * way for way in directions]
    symbols += ["H"] * len(extra)
    return Atoms(symbols, [*positions, *extra], tags=[ADSORBATE] * len(symbols))


def _bond_directions(behind: np.ndarray, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """`count` unit vectors that make a linear, trigonal or tetrahedral atom with `behind`."""
    ways = rng.integers(max(count, 1), 4)
    polar = np.radians([180, 120, 109.5][ways - 1])
    turns = rng.uniform(0, 2 * np.pi) + 2 * np.pi * np.arange(count) / ways
    local = [[np.sin(polar) * np.cos(t), np.sin(polar) * np.sin(t), np.cos(polar)] for t in turns]
    frame = Rotation.align_vectors(behind, -DOWN)[0]
    return [frame.apply(direction) for direction in local]
