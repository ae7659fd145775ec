"""From a species and a functional's name to PySCF's objects."""

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from ase.data import atomic_numbers
from ase.units import Bohr
from pyscf import df, dft, gto, lib
from pyscf.lib.exceptions import BasisNotFoundError
from scipy.linalg import eigvalsh

from catflow.core.errors import InputError, unknown
from catflow.dft.molecular.api import dm21
from catflow.dft.molecular.settings import LEARNED
from catflow.structures.species import Species

LIBXC_NAMES = {"B3LYP": "b3lypg"}  # plain "b3lyp" depends on PySCF's version and configuration
WITH_DISPERSION = re.compile(r"[-_]D[34]|3C$|WB97X[-_]?D|CF22D|COACH")


def molecule(species: Species, basis: str) -> gto.Mole:
    """With the basis set's own ECPs."""
    try:
        loaded = {symbol: _basis(basis, symbol) for symbol in sorted(set(species.symbols))}
    except InputError as error:
        raise InputError(f"species {species.name!r}: {error}") from None
    cores = sum(loaded[symbol][1][0] for symbol in species.symbols if loaded[symbol][1])
    if species.electrons - cores < max(species.unpaired, bool(cores)):
        raise InputError(f"species {species.name!r}: too few electrons are outside its ECPs")
    mol = gto.M(
        atom=list(zip(species.symbols, species.positions, strict=True)),
        basis={symbol: functions for symbol, (functions, _) in loaded.items()},
        ecp={symbol: ecp for symbol, (_, ecp) in loaded.items() if ecp},
        charge=species.charge,
        spin=species.unpaired,
        verbose=0,
    )
    if mol.nelec[0] > mol.nao:
        raise InputError(f"species {species.name!r}: {basis} has too few functions for that spin")
    return mol


def require_functional(name: str) -> None:
    """Refuse a name that is neither a DM21 variant nor known to libxc."""
    if name in LEARNED:
        return
    if WITH_DISPERSION.search(name):
        raise InputError(f"functional {name}: name one without a dispersion correction of its own")
    if not name.strip(",") or not _terms(name):
        common = [code for code in (*dft.libxc.XC_CODES, *dft.libxc.XC_ALIAS) if "_" not in code]
        raise InputError(unknown("functional", name, [*LEARNED, *common]))
    if dft.libxc.needs_laplacian(name):
        raise InputError(f"functional {name} needs the density's Laplacian, which PySCF lacks")


def mean_field(
    mol: gto.Mole, functional: str, fitting: df.DF | None, grid: int, restricted: bool
) -> Any:
    """Without `fitting`, all integrals are exact. With it, DM21 takes its own, larger basis."""
    if functional in LEARNED:
        mf = dm21(mol, functional, exact=not fitting, restricted=restricted)
    else:
        kind = dft.rks.RKS if restricted else dft.uks.UKS
        mf = kind(mol, xc=LIBXC_NAMES.get(functional, functional))
        mf._numint, mf.small_rho_cutoff = _Remembering(), 0
        mf = mf.density_fit(with_df=fitting) if fitting else mf
    mf.grids = dft.Grids(mol).set(level=grid)  # the same one for all functionals
    return mf


def dispersion(species: Species, functional: str) -> float | None:
    """D3(BJ) in Hartree, or None if the functional has no parameters. DM21 shares B3LYP's."""
    from dftd3.interface import DispersionModel, RationalDampingParam

    numbers = np.array([atomic_numbers[symbol] for symbol in species.symbols])
    model = DispersionModel(numbers, np.array(species.positions) / Bohr)
    for name in _d3_names("B3LYP" if functional in LEARNED else functional):
        with suppress(RuntimeError):
            return float(model.get_dispersion(RationalDampingParam(method=name), False)["energy"])
    return None


@cache
def _d3_names(functional: str) -> list[str]:
    """Its own, and those of dftd3's that mean the same to libxc, as PBE0 does for PBE1PBE."""
    from dftd3.parameters import get_all_damping_params

    if (own := _terms(functional)) == _terms("WB97X"):
        return []  # what dftd3 has under that name is for ωB97X-V without its VV10
    return [functional, *(n for n in get_all_damping_params(["bj"]) if _terms(n) == own)]


def _terms(functional: str) -> tuple | None:
    try:
        return dft.libxc.parse_xc(LIBXC_NAMES.get(functional, functional))
    except (KeyError, ValueError, IndexError, NotImplementedError):
        return None


@cache
def _basis(name: str, symbol: str) -> tuple[list, list]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it suggests a package that has more of them
        try:
            functions = gto.basis.load(name, symbol)
        except (BasisNotFoundError, KeyError, FileNotFoundError):
            raise InputError(f"PySCF has no basis {name!r} for {symbol}") from None
        try:
            ecp = gto.basis.load_ecp(name, symbol)
        except (RuntimeError, FileNotFoundError, TypeError):  # by the kind of name
            ecp = []
    if not ecp and not _has_core(symbol, functions):
        raise InputError(f"{name} for {symbol} needs an ECP, and PySCF has none of that name")
    return functions, ecp


def _has_core(symbol: str, functions: list) -> bool:
    """Whether they can hold the 1s orbital of the bare nucleus, whose energy is −Z²/2."""
    number = atomic_numbers[symbol]
    atom = gto.M(atom=symbol, basis={symbol: functions}, spin=number % 2, verbose=0)
    core = atom.intor("int1e_kin") + atom.intor("int1e_nuc")
    return eigvalsh(core, atom.intor("int1e_ovlp"))[0] < -0.85 * number**2 / 2


class _Remembering(dft.numint.NumInt):
    """It keeps the basis functions' values from cycle to cycle, if they fit in memory."""

    def __init__(self) -> None:
        self._kept: dict[tuple[int, int], list] = {}

    def block_loop(
        self, mol: gto.Mole, grids: Any, nao: Any = None, deriv: int = 0, *args: Any, **more: Any
    ) -> Iterator[tuple]:
        blocks = super().block_loop(mol, grids, nao, deriv, *args, **more)
        if (key := (id(grids), deriv)) not in self._kept:
            megabytes = 8e-6 * mol.nao * grids.size * (1 + 3 * deriv)
            if lib.current_memory()[0] + megabytes > 0.6 * mol.max_memory:
                return blocks
            self._kept[key] = [(values.copy("K"), *rest) for values, *rest in blocks]
        return iter(self._kept[key])
