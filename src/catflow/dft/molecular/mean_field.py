"""DM21 as a PySCF mean-field object."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from pyscf import df, dft, gto, lib

from catflow.core.errors import InputError
from catflow.dft.molecular.auxiliary import density_fitting
from catflow.dft.molecular.integration import Integration, local_orbitals
from catflow.dft.molecular.local_exchange import ExactExchange, FittedExchange
from catflow.dft.molecular.network import Weights
from catflow.dft.molecular.quadrature import Quadratures
from catflow.dft.molecular.settings import TOLERANCES


def learned(
    mol: gto.Mole, name: str, weights: Weights, exact: bool = False, restricted: bool | None = None
) -> Any:
    """Like `catflow.dm21`, for any weights."""
    if restricted and mol.spin:
        raise InputError(f"a restricted calculation needs spin 0, not {mol.spin}")
    if mol.cart and not exact:
        raise InputError("Cartesian basis functions need exact=True")
    has_symmetry = mol.symmetry and mol.groupname != "C1"
    rks, uks = (SymmetricRKS, SymmetricUKS) if has_symmetry else (RKS, UKS)
    mf = (rks if restricted or (restricted is None and not mol.spin) else uks)(mol, xc=name)
    mf.weights, mf.fitting = weights, None if exact else density_fitting(mol, pointwise=True)
    mf.conv_tol, mf.conv_tol_grad = TOLERANCES["learned"]  # the network is only float32
    mf.grids.radi_method = _original_radii
    return mf


def _original_radii(count: int, *_: Any, **__: Any) -> tuple[np.ndarray, np.ndarray]:
    """The radial grid of the original's PySCF, which did not yet scale it by element.

    The choice is worth up to 3e-3 Eh in a minimal basis, where DM21 is very sensitive to it.
    """
    return dft.radi.treutler_ahlrichs(count, 0)


class _Learned(dft.rks.KohnShamDFT):
    """It replaces the Kohn-Sham potential. `xc` names no libxc functional, on purpose."""

    _keys = {"weights", "fitting", "features"}  # noqa: RUF012
    weights: Weights
    fitting: df.DF | None
    mo_coeff: np.ndarray
    features: np.ndarray  # (11, points), of the last energy that had no potential
    _is_steering = False
    _kept: Quadratures | None = None

    def dump_flags(self, verbose: Any = None) -> Any:
        """PySCF's would look up the functional in libxc."""
        super(dft.rks.KohnShamDFT, self).dump_flags(verbose)
        path = "density-fitted" if self.fitting else "exact"
        lib.logger.new_logger(self, verbose).info("XC functional = %s, %s", self.xc, path)
        self.grids.dump_flags(verbose)
        return self

    def get_veff(self, mol: Any = None, dm: Any = None, *_: Any, **__: Any) -> np.ndarray:
        """The Coulomb and exchange-correlation potential, tagged with their energies."""
        dm = self.make_rdm1() if dm is None else dm
        xc = self.integration(dm)
        potential = self._steered(xc) if self._is_steering and self.fitting else xc.matrices()
        potential = self._majority_first(potential).reshape(np.shape(dm))
        return self._with_coulomb(dm, potential, xc.energy())

    def energy_elec(self, dm: Any = None, h1e: Any = None, vhf: Any = None) -> tuple[float, float]:
        """Without `vhf`, no potential is built: `energy_tot(dm)` is the quick way to DM21@B3LYP."""
        dm = self.make_rdm1() if dm is None else dm
        if getattr(vhf, "ecoul", None) is None:
            xc = self.integration(dm, with_potential=False)
            vhf, self.features = self._with_coulomb(dm, 0, xc.energy()), xc.features
        return super().energy_elec(dm, h1e, vhf)

    def scf(self, dm0: Any = None, **options: Any) -> float:
        """PySCF's SCF. One whole potential at its end gives the virtual orbitals their energies."""
        with self.steering():
            energy = super().scf(dm0, **options)
        if self.fitting:
            self.mo_energy, self.mo_coeff = self.canonicalize(self.mo_coeff, self.mo_occ)
        return energy

    @contextmanager
    def steering(self) -> Iterator[None]:
        """Within this, the virtual-virtual block of the potential comes from a coarse grid.

        That block steers an SCF, but enters neither the energy nor the orbital gradient.
        """
        self._is_steering = True
        try:
            yield
        finally:
            self._is_steering = False

    def integration(self, dm: Any, with_potential: bool = True) -> Integration:
        """The features of a density on the grid, from which energy and potential follow."""
        if (dm := np.asarray(dm)).ndim == 3 and not self.istype("UHF"):
            raise InputError("a density for each spin needs catflow.dm21(mol, restricted=False)")
        spins = [
            local_orbitals(d) for d in ([dm / 2] if dm.ndim == 2 else self._majority_first(dm))
        ]
        fine, fit = self._quadratures().fine, self.fitting
        exchange = (
            FittedExchange(fit, spins, with_potential) if fit else ExactExchange(self.mol, spins)
        )
        return Integration(self.weights, fine, spins, exchange)

    def reset(self, mol: Any = None) -> Any:
        """Forget all that belongs to the last geometry."""
        super().reset(mol)
        self.fitting = self.fitting and density_fitting(self.mol, pointwise=True)
        return self

    def density_fit(self, auxbasis: Any = None, with_df: Any = None, **_: Any) -> Any:
        """A copy that fits the Coulomb term and the local exchange in that auxiliary basis."""
        fitted = self.copy()
        own = df.DF(self.mol, auxbasis) if auxbasis else density_fitting(self.mol, pointwise=True)
        fitted.fitting = with_df or own
        return fitted

    def do_nlc(self) -> bool:
        """DM21 has no non-local correlation."""
        return False

    def do_disp(self, *_: Any) -> bool:
        """As in PySCF, `mf.disp = "d3bj"` would ask for it, but that looks up `xc` in libxc."""
        if self.disp:
            raise InputError("DM21 has no `disp`: add B3LYP's D3(BJ) energy, which it shares")
        return False

    def _unsupported(self, *_: Any, **__: Any) -> Any:
        raise NotImplementedError("DM21 has no nuclear gradients and no response kernel")

    Gradients = nuc_grad_method = Hessian = gen_response = _unsupported

    def _majority_first(self, by_spin: np.ndarray) -> np.ndarray:
        """The network was trained with the excess spin in α."""
        return by_spin[::-1] if self.mol.spin < 0 else by_spin

    def _with_coulomb(self, dm: Any, potential: Any, energy: float) -> np.ndarray:
        total = np.asarray(dm) if np.ndim(dm) == 2 else dm[0] + dm[1]
        if self.fitting:
            coulomb = self.fitting.get_jk(total, with_k=False)[0]
        else:
            coulomb = self.get_j(self.mol, total)
        return lib.tag_array(potential + coulomb, ecoul=np.vdot(total, coulomb) / 2, exc=energy)

    def _quadratures(self) -> Quadratures:
        if self.grids.coords is None:
            self.grids.build()
        kept = self._kept
        if not (kept and kept.fine.points is self.grids.coords and kept.fitting is self.fitting):
            kept = self._kept = Quadratures(self.mol, self.grids, self.fitting)
        return kept

    def _steered(self, xc: Integration) -> np.ndarray:
        """The coarse potential, corrected so that it acts on the orbitals as the fine one does."""
        coarse = self._quadratures().coarse
        if len(xc.grid.points) < 3 * len(coarse.points):  # it would save nothing
            return xc.matrices()
        matrices = Integration(self.weights, coarse, xc.spins, xc.exchange).matrices()
        overlap = self.get_ovlp()
        for matrix, orbitals, columns in zip(matrices, xc.spins, xc.columns(), strict=True):
            dual = np.linalg.solve(orbitals.T @ overlap @ orbitals, orbitals.T @ overlap)
            error = columns - matrix @ orbitals
            half = (error - 0.5 * dual.T @ (orbitals.T @ error)) @ dual
            matrix += half + half.T
        return matrices


class RKS(_Learned, dft.rks.RKS):
    """Restricted."""


class UKS(_Learned, dft.uks.UKS):
    """Unrestricted."""


class SymmetricRKS(_Learned, dft.rks_symm.RKS):
    """Restricted, with the molecule's point group and `irrep_nelec`."""


class SymmetricUKS(_Learned, dft.uks_symm.UKS):
    """Unrestricted, likewise."""
