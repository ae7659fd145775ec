"""The auxiliary basis of density fitting, and the potentials of its functions in space."""

import re
from collections import defaultdict
from functools import cache
from math import ceil, log
from typing import Any

import numpy as np
from pyscf import df, gto
from pyscf.symm.sph import real_sph_vec
from scipy.interpolate import CubicSpline

OMEGAS = (0.0, 0.4)  # 1/Bohr: the Coulomb kernel, and DM21's long-range one, erf(ωr)/r
UNIVERSAL, LAST_ALL_ELECTRON = "def2-universal-jkfit", 36
LOG_RADII = np.linspace(np.log(1e-7), np.log(1e4), 2500)  # Bohr
BUFFER = 2**23  # numbers in a scratch array
# Between neighbouring exponents, at most. Beyond Zn, 2.3 costs the Coulomb energy up to 1 kcal/mol.
RATIO, HEAVY_RATIO, ZINC = 2.3, 1.8, 30
FLOOR, TINY_SLOPE = 1e-10, 1e-14  # for `single`: of values, and of slopes times weights


def single(values: np.ndarray, floor: float = FLOOR) -> np.ndarray:
    """In float32, and kept from zero: products that underflow make matrix products very slow."""
    return np.add(values, floor, dtype="f4", order="C")


def density_fitting(mol: gto.Mole, pointwise: bool = False) -> df.DF:
    """In Weigend's JK basis. Beyond Kr that lacks the core, so without an ECP one is generated.

    That basis is made for integrals over all space. Local exchange needs one that is right
    `pointwise`: with the plain one, DM21 misses the atomisation energy of CH4 by 0.7 kcal/mol.
    """
    basis: dict[str, Any] = {}
    for atom in range(mol.natm):
        label = mol.atom_symbol(atom)
        if mol.atom_charge(atom) > LAST_ALL_ELECTRON and not mol.atom_nelec_core(atom):
            basis[label] = "autoaux"
        elif pointwise:
            basis[label] = _denser(re.sub("^(GHOST|X)-", "", mol.atom_pure_symbol(atom)))
        else:
            basis[label] = UNIVERSAL
    fitting = df.DF(mol, basis)
    if pointwise:  # for the Coulomb term PySCF reads two blocks at once, whatever `max_memory` is
        fitting.blockdim = 1 + BUFFER // mol.nao**2
    return fitting


@cache
def _denser(symbol: str) -> list[list]:
    """Weigend's basis, uncontracted, with wider, even-tempered series for the lowest degrees."""
    given: dict[int, list[float]] = defaultdict(list)
    for degree, *primitives in gto.basis.load(UNIVERSAL, symbol):
        given[degree] += [exponent for exponent, *_ in primitives]
    is_light, ratio = gto.charge(symbol) <= 2, HEAVY_RATIO if gto.charge(symbol) > ZINC else RATIO
    for degree in range(2 if is_light else 3):
        low, high = (
            min(given[degree]) / (2 if is_light or not degree else 1),
            3 * max(given[degree]),
        )
        given[degree] = np.geomspace(high, low, 1 + ceil(log(high / low, ratio))).tolist()
    return [[degree, [exponent, 1.0]] for degree, own in given.items() for exponent in own]


class Potentials:
    """The potential of each auxiliary function, with both kernels.

    That of a solid harmonic Gaussian is the same harmonic times a function of the distance. A
    spline through the latter is some twenty times quicker than an integral at every point.
    """

    def __init__(self, auxiliary: gto.Mole) -> None:
        self.size, self.centres = auxiliary.nao, auxiliary.atom_coords()
        self.slices = auxiliary.aoslice_by_atom()
        labels = [auxiliary.atom_symbol(atom) for atom in range(auxiliary.natm)]
        tables = {label: _tabulate(auxiliary, labels.index(label)) for label in set(labels)}
        self.tables = [tables[label] for label in labels]

    def at(self, points: np.ndarray) -> np.ndarray:
        """(2, functions, n) in float32, for points (n, 3) in Bohr."""
        values = np.empty((len(OMEGAS), self.size, len(points)), "f4")
        for centre, start, (spline, degrees) in zip(
            self.centres, self.slices[:, 2], self.tables, strict=True
        ):
            offsets = points - centre + 1e-30
            radii = np.linalg.norm(offsets, axis=1)
            radial = single(spline(np.clip(np.log(radii), *LOG_RADII[[0, -1]])).T)
            harmonics = [single(h) for h in real_sph_vec(offsets, max(degrees), True)]
            for shell, degree in zip(radial, degrees, strict=True):
                rows = values[:, start : (start := start + 2 * degree + 1)]
                np.multiply(shell[:, None], harmonics[degree], out=rows)
        values += FLOOR
        return values


def _tabulate(auxiliary: gto.Mole, atom: int) -> tuple[CubicSpline, list[int]]:
    """The radial parts (radius, kernel, shell) of one atom's functions, and their degrees."""
    first, last, *_ = auxiliary.aoslice_by_atom()[atom]
    shells = range(first, last)
    degrees = [auxiliary.bas_angular(s) for s in shells for _ in range(auxiliary.bas_nctr(s))]
    own = auxiliary.copy()
    own._bas = own._bas[first:last]
    own._env[own._atm[atom, gto.PTR_COORD] + np.arange(3)] = 0
    up = np.array([[0.0, 0.0, 1.0]])
    charges = gto.fakemol_for_charges(np.exp(LOG_RADII)[:, None] * up)
    along_z = []
    for omega in OMEGAS:
        with charges.with_range_coulomb(omega), own.with_range_coulomb(omega):
            along_z.append(gto.intor_cross("int2c2e", charges, own))
    harmonics = [h[:, 0] for h in real_sph_vec(up, max(degrees), True)]
    parts = np.split(np.stack(along_z, axis=1), np.cumsum(2 * np.array(degrees) + 1)[:-1], axis=2)
    radial = [
        p @ harmonics[d] / (harmonics[d] ** 2).sum() for p, d in zip(parts, degrees, strict=True)
    ]
    return CubicSpline(LOG_RADII, np.stack(radial, axis=2)), degrees
