"""A tiny job that tells what a worker has."""

import socket
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from jobflow import job

from catflow.core.allocation import launcher, ranks
from catflow.core.errors import CatflowError
from catflow.dft.molecular.installation import require_pyscf
from catflow.dft.qe.pseudopotentials import describe_installed

Findings = list[tuple[str, bool, str]]  # what was tried, whether it works, and the details


@job
def probe(run_dft: bool) -> Findings:
    """With `run_dft` it also runs pw.x, through the MPI launcher, on a hydrogen molecule."""
    checks = {"GPU": _gpu, "pw.x": _run_pw if run_dft else _find_pw}
    checks |= {"pseudopotentials": describe_installed, "VASP": _vasp, "PySCF": require_pyscf}
    found = [("host", True, f"{socket.gethostname()}, catflow {version('catflow')}")]
    return found + [(name, *_tried(check)) for name, check in checks.items()]


def _tried(check: Callable[[], str]) -> tuple[bool, str]:
    try:
        return True, check()
    except CatflowError as error:
        return False, str(error)


def _gpu() -> str:
    import jax

    if jax.default_backend() == "cpu":
        raise CatflowError("JAX sees none, and uses the CPU")
    return ", ".join(device.device_kind for device in jax.devices())


def _find_pw() -> str:
    from catflow.dft.qe.settings import qe_settings

    return qe_settings().check([])


def _run_pw() -> str:
    from ase.build import molecule

    from catflow.core import programs
    from catflow.dft.qe.settings import qe_settings
    from catflow.structures.convert import from_atoms

    program, started = programs.require("pw.x"), time.monotonic()
    if ranks() > 1 and not launcher(programs.environment(program).get("PATH")):
        raise CatflowError("the MPI launcher was not found: set CATFLOW_MPI_LAUNCHER")
    system = from_atoms(molecule("H2", vacuum=2.5, pbc=True))
    calculation = qe_settings(ecutwfc=15, ecutrho=60, kpoint_length=1).plan(system)
    result = calculation.single_point(system, Path("probe").absolute())
    return f"{_find_pw()}: version {result.version} ran in {time.monotonic() - started:.0f} s"


def _vasp() -> str:
    from catflow.dft.vasp.settings import vasp_settings

    return vasp_settings().check(["H"])
