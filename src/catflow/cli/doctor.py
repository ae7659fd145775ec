"""`catflow doctor`: what is on this machine, what is missing, and what mends it."""

import os
import re
import shutil
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from catflow.core.errors import CatflowError, install_command, one_line

Check = Callable[[], str]  # says what it found, or raises a CatflowError that says what mends it
PATIENCE = 3  # seconds, for a server to answer
START_TIME = 20  # seconds, for a program to say its version


def doctor() -> None:
    """Say what is installed, what is missing, and how to mend it. It changes nothing."""
    needed = [name for name, check in _needed() if not _report(name, check, "MISSING")]
    for name, check in _optional():
        _report(name, check, "absent")
    if needed:
        print(f"\n`catflow demo` cannot work until this is mended: {', '.join(needed)}")
        raise typer.Exit(1)
    print("\n`catflow demo` has all that it needs. What is absent is optional.")


def _report(name: str, check: Check, failure: str) -> bool:
    try:
        status, text = "ok", check()
    except (CatflowError, OSError) as error:
        status, text = failure, str(error)
    print(f"{status:<9}{name:<18}{text}", flush=True)
    return status == "ok"


def _needed() -> Iterator[tuple[str, Check]]:
    from catflow.core.paths import cache_dir, home_dir
    from catflow.dft.qe.pseudopotentials import describe_installed

    yield "CATFLOW_HOME", partial(_writable, home_dir(), "CATFLOW_HOME")
    yield "CATFLOW_CACHE", partial(_writable, cache_dir(), "CATFLOW_CACHE")
    yield "pw.x", partial(_program, "pw.x", [], r"PWSCF v\.(\S+)")
    yield "pseudopotentials", describe_installed
    yield "database", _database
    yield "JAX", _jax


def _optional() -> Iterator[tuple[str, Check]]:
    from catflow.dft.molecular.installation import MODULES
    from catflow.potentials.families import FAMILIES

    yield "MPI", _mpi
    yield "jf submit", _plugin
    yield "CATFLOW_DATA", _data_folder
    yield "data sets", _data_sets
    for extra, modules in {"vasp": ("atomate2",), "molecular": MODULES}.items():
        yield f"extra {extra}", partial(_installed, modules, install_command(extra))
    yield "VASP", _vasp
    for name, family in FAMILIES.items():
        yield name, partial(_installed, family.package.modules, family.package.install)


def _writable(folder: Path, variable: str) -> str:
    nearest = next(filter(os.path.exists, [folder, *folder.parents]))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise CatflowError(f"{nearest} is no folder that can be written to: set {variable}")
    state = "" if nearest == folder else "not yet made, "
    return f"{folder} ({state}{shutil.disk_usage(nearest).free / 1e9:.0f} GB free)"


def _program(name: str, arguments: list[str], version: str) -> str:
    """Start it, since a program that lacks a library or a CPU feature is there all the same."""
    from catflow.core import programs

    path = programs.require(name)
    with TemporaryDirectory() as folder:  # pw.x leaves files when it has no input
        try:
            done = subprocess.run(
                [path, *arguments],
                input="",
                capture_output=True,
                errors="replace",
                cwd=folder,
                env=programs.environment(path),
                timeout=START_TIME,
            )
        except subprocess.TimeoutExpired:
            return f"{path} (it did not start within {START_TIME} s)"
    if found := re.search(version, done.stdout):
        return f"{path} ({found[1]})"
    said = " ".join(done.stderr.split())[:200] or f"exit code {done.returncode}"
    raise CatflowError(f"{path} does not start ({said}): set {programs.SETTINGS[name]} to another")


def _database() -> str:
    from catflow.campaigns.mongod import PrivateServer
    from catflow.campaigns.store import saved_uri, shared_uri

    if uri := shared_uri():
        where = "CATFLOW_MONGO_URI" if os.environ.get("CATFLOW_MONGO_URI") else saved_uri()
        return f"shared, {_answer(uri, f'start the server, or correct {where}')}"
    mongod = _program("mongod", ["--version"], r"db version v(\S+)")
    if uri := PrivateServer().uri():
        return f"private, {_answer(uri, 'run `catflow db stop`')}; mongod is {mongod}"
    return f"private, and started when needed; mongod is {mongod}"


def _answer(uri: str, remedy: str) -> str:
    """The driver's errors and warnings can quote a password, so none is passed on."""
    import pymongo
    from pymongo.errors import ConnectionFailure, OperationFailure, PyMongoError

    try:
        with (
            warnings.catch_warnings(action="ignore"),
            pymongo.MongoClient[dict](uri, connectTimeoutMS=1000 * PATIENCE) as client,
            pymongo.timeout(PATIENCE),
        ):
            client.get_default_database("catflow")["meta"].find_one()
            host = next(iter(client.nodes))[0]
            return f"MongoDB {client.server_info()['version']} answers at {host}"
    except OperationFailure:
        problem = "the server refuses the login, or the right to read"
    except ConnectionFailure:
        problem = f"the server does not answer within {PATIENCE} s"
    except (PyMongoError, ValueError):
        problem = "the URI is not valid, or its host is unknown"
    raise CatflowError(f"{problem}: {remedy}")


def _jax() -> str:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # others may be using the GPU
    try:
        import jax

        devices = jax.devices()
    except Exception as error:  # its backends share no exception
        cause = one_line(error)
        raise CatflowError(f"{cause}: set JAX_PLATFORMS=cpu, or reinstall jax") from None
    found = f"{jax.__version__} on {len(devices)} × {devices[0].device_kind}"
    if devices[0].platform == "cpu" and shutil.which("nvidia-smi"):
        return f"{found}; for the GPU, {install_command('cuda')}"
    return found


def _mpi() -> str:
    from catflow.core import programs
    from catflow.core.allocation import launcher, ranks

    pw_x = programs.find("pw.x")
    words = launcher(programs.environment(pw_x).get("PATH") if pw_x else None)
    if ranks() > 1 and not words:
        raise CatflowError(
            f"there is no launcher, so DFT runs on 1 of {ranks()} ranks: "
            "put mpirun on PATH, or set CATFLOW_MPI_LAUNCHER"
        )
    return f"{' '.join(words) or '1 rank'} (CATFLOW_RANKS changes the number)"


def _plugin() -> str:
    from importlib.metadata import entry_points

    if "catflow" not in entry_points(group="jobflow_remote.plugins").names:
        raise CatflowError("the plugin is not registered: pip install . in catflow's folder")
    own, on_path = Path(sys.executable).with_name("jf"), shutil.which("jf")
    if own.exists() and not (on_path and own.samefile(on_path)):
        state = f"{on_path} is another installation's" if on_path else "jf is not on PATH"
        raise CatflowError(f"{state}: run {own}, or put its folder first on PATH")
    return f"registered with {on_path or 'jobflow-remote'}"


def _data_folder() -> str:
    from catflow.core.paths import data_dir

    if not os.environ.get("CATFLOW_DATA"):
        return f"not set, so {data_dir()}"
    if not data_dir().is_dir():
        raise CatflowError(f"{data_dir()} is not a folder: correct CATFLOW_DATA, or unset it")
    return str(data_dir())


def _data_sets() -> str:
    from catflow.datasets import catalogue

    present = ", ".join(filter(catalogue.find, catalogue.NAMES))
    return f"{present}; `catflow data list` has the others"


def _installed(modules: tuple[str, ...], remedy: str) -> str:
    if lacking := [module for module in modules if find_spec(module) is None]:
        raise CatflowError(f"no {' or '.join(lacking)}: {remedy}")
    return ", ".join(modules)


def _vasp() -> str:
    from catflow.dft.vasp.installation import executable
    from catflow.dft.vasp.settings import vasp_settings

    executable()  # before pymatgen is imported
    return f"{vasp_settings().check(['H'])}, with POTCARs"
