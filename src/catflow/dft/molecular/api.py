"""`catflow.dm21`."""

from typing import Any

from catflow.core.errors import InputError, unknown
from catflow.dft.molecular.installation import require_pyscf
from catflow.dft.molecular.settings import LEARNED, canonical


def dm21(
    mol: Any, variant: str = "DM21", *, exact: bool = False, restricted: bool | None = None
) -> Any:
    """A PySCF mean-field object for DM21, DM21m, DM21mc or DM21mu.

    It is restricted if `mol.spin` is 0, unless `restricted` says otherwise. By default the
    Coulomb term and the local exchange are density-fitted; with `exact`, neither is.

    >>> mf = catflow.dm21(pyscf.M(atom="H 0 0 0; F 0 0 0.92", basis="def2-tzvp"))
    >>> mf.kernel()
    """
    if (name := canonical(variant)) not in LEARNED:
        raise InputError(unknown("variant", variant, LEARNED))
    require_pyscf()
    from catflow.dft.molecular.mean_field import learned
    from catflow.dft.molecular.network import load_weights

    return learned(mol, name, load_weights(name), exact, restricted)
