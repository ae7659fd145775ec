"""pw.x, the SSSP files and mongod: from the settings, from PATH, or from conda-forge."""

import asyncio
import logging
import os
import shutil
from pathlib import Path

from catflow.core.errors import CatflowError, InputError, one_line
from catflow.core.locks import locked
from catflow.core.paths import cache_dir

log = logging.getLogger(__name__)

PACKAGES = ("qe=7.5", "sssp=1.1.2", "mongodb>=8,<9")
SETTINGS = {"pw.x": "CATFLOW_PW_X", "mongod": "CATFLOW_MONGOD", "sssp": "CATFLOW_PSEUDO_DIR"}


def prefix() -> Path:
    """Where `install` puts the programs."""
    return cache_dir() / "programs"


def find(name: str) -> Path | None:
    """The program `pw.x` or `mongod`, or the folder `sssp`, if it is anywhere."""
    is_folder = name == "sssp"
    if setting := os.environ.get(SETTINGS[name]):
        chosen = Path(shutil.which(setting) or setting).expanduser().absolute()
        if not (chosen.is_dir() if is_folder else shutil.which(chosen)):
            what = "folder" if is_folder else "program"
            raise InputError(f"{SETTINGS[name]} is {setting!r}, which is not a {what}")
        return chosen
    if on_path := shutil.which(name):
        return Path(on_path).absolute()
    if not _finished().exists():
        return None
    return prefix() / ("share/sssp/efficiency" if is_folder else f"bin/{name}")


def require(name: str) -> Path:
    """Like `find`, but a missing program is an error that says how to get it."""
    if found := find(name):
        return found
    raise InputError(f"{name} was not found: run `catflow setup`, or set {SETTINGS[name]}")


def setup() -> dict[str, Path]:
    """Install the programs if any is missing, and return where each one is."""
    with locked(cache_dir() / "programs.lock"):
        if not all(find(name) for name in SETTINGS):
            log.info(
                "Downloading %s from conda-forge into %s (400 MB; 1.5 GB on disk)",
                ", ".join(PACKAGES),
                prefix(),
            )
            try:
                asyncio.run(_install())
            except Exception as error:  # rattler's errors share no base class
                raise CatflowError(f"conda-forge install failed: {one_line(error)}") from error
            _finished().touch()
    return {name: require(name) for name in SETTINGS}


def environment(program: Path) -> dict[str, str]:
    """The environment to run `program` in, with what activating our prefix would set."""
    env = dict(os.environ)
    if program.is_relative_to(prefix()):
        env |= {"OPAL_PREFIX": str(prefix()), "PATH": f"{program.parent}:{env.get('PATH', '')}"}
        env = {
            "FI_PROVIDER": "tcp",
            "OMPI_MCA_pml": "ob1",
            "OMPI_MCA_btl": "self,sm",
            "OMPI_MCA_mpi_yield_when_idle": "true",
            "OMPI_MCA_plm_ssh_agent": "false",
            "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
            # Bound to cores, two campaigns on one machine would share the first ones.
            "PRTE_MCA_hwloc_default_binding_policy": "none",
        } | env
    return env


def _finished() -> Path:
    return prefix() / ".installed"


async def _install() -> None:
    import rattler

    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], PACKAGES, virtual_packages=machine)
    await rattler.install(records, prefix(), show_progress=True)
