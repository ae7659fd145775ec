"""DM21's cost: python benchmarks/dm21.py [cro] [decane]

`cro` times a Fock build against the original's algorithm, and DM21@B3LYP against B3LYP. `decane`
times one SCF cycle of n-decane. Both are at def2-QZVP, and times are processor seconds.
"""

import resource
import sys
import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np

import catflow
from catflow.dft.molecular.installation import require_pyscf
from catflow.structures.species import Species

T = TypeVar("T")
BASIS = "def2-QZVP"
CRO = Species("CrO", ["Cr", "O"], [[0, 0, 0.405], [0, 0, -1.215]], unpaired=4)


def timed(label: str, work: Callable[[], T]) -> tuple[T, float]:
    """Print the time, and the process's peak memory so far."""
    start = time.process_time()
    result = work()
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{label:<52}{seconds:8.2f} s {peak / 1e6:5.2f} GB", flush=True)
    return result, seconds


def alkane(carbons: int) -> Species:
    """The all-trans chain."""
    chain = np.array([[1.275 * i, 0.425 * (-1) ** i, 0] for i in range(-1, carbons + 1)])
    ends = [chain[i] + (chain[j] - chain[i]) * 1.09 / 1.53 for i, j in ((1, 0), (-2, -1))]
    sides = [c + np.array([0, 0.65 * np.sign(c[1]), z]) for c in chain[1:-1] for z in (-0.88, 0.88)]
    positions = np.vstack([chain[1:-1], ends, sides]).tolist()
    return Species(f"C{carbons}", ["C"] * carbons + ["H"] * (2 * carbons + 2), positions)


def cro() -> None:
    """B3LYP is PySCF's plain, density-fitted SCF, which is less than the recipe's baseline does."""
    from catflow.dft.molecular.functionals import molecule

    mol = molecule(CRO, BASIS)
    b3lyp, before = timed("CrO: B3LYP", mol.UKS(xc="b3lypg").density_fit().run)
    dm, mf = b3lyp.make_rdm1(), catflow.dm21(mol)
    _, after = timed("DM21@B3LYP, with all set-up", lambda: mf.energy_tot(dm))
    timed("Fock build, the first", lambda: mf.get_veff(dm=dm))
    fitted, ours = timed("Fock build", lambda: mf.get_veff(dm=dm))
    with mf.steering():
        mf.get_veff(dm=dm)
        _, cycle = timed("Fock build within an SCF", lambda: mf.get_veff(dm=dm))
    original = catflow.dm21(mol, exact=True)
    original.get_j(dm=dm)  # PySCF keeps those integrals from cycle to cycle
    exact, theirs = timed("Fock build, exact integrals", lambda: original.get_veff(dm=dm))
    print(f"{theirs / cycle:.1f} times faster within an SCF, and {theirs / ours:.1f} outside")
    print(f"E_xc differs by {fitted.exc - exact.exc:.1e} Eh")
    print(f"DM21@B3LYP costs {after / before:.2f} of B3LYP's {b3lyp.cycles} cycles")


def decane() -> None:
    """The density is that of a minimal basis, projected; a cycle's cost hardly depends on it."""
    from pyscf.lo.orth import vec_lowdin
    from pyscf.scf.addons import project_mo_nr2nr

    from catflow.dft.molecular.functionals import molecule

    small, mol = molecule(alkane(10), "sto-3g").RHF().run(), molecule(alkane(10), BASIS)
    mf = catflow.dm21(mol)
    orbitals = project_mo_nr2nr(small.mol, small.mo_coeff[:, small.mo_occ > 0], mol)
    orbitals = vec_lowdin(orbitals, mf.get_ovlp())
    timed(f"n-decane, {mol.nao} functions: fitting integrals, once", mf.fitting.build)
    with mf.steering():
        timed("Fock build within an SCF", lambda: mf.get_veff(dm=2 * orbitals @ orbitals.T))


if __name__ == "__main__":
    require_pyscf()
    for name in sys.argv[1:] or ["cro", "decane"]:
        {"cro": cro, "decane": decane}[name]()
