"""The outside models that have short names."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from catflow.core.errors import InputError, install_command, unknown
from catflow.core.paths import data_dir
from catflow.structures.system import OC20_SETTINGS

NEQUIX = "nequix-omat-1"
# The releases of TorchSim that UMA's and MACE's packages work with need this Python.
HAS_CURRENT_TORCHSIM = sys.version_info >= (3, 12)


@dataclass(frozen=True)
class Package:
    """How to get and run the models of one outside package."""

    modules: tuple[str, ...]  # that must be installed; the model's own comes first
    install: str
    fetch: Callable[[str], str | Path]  # from a model's name to its weights file
    build: Callable[..., Any]  # from that file to what `backend_for` takes


@dataclass(frozen=True)
class Family:
    """A short name's package and default arguments. `model` is a name or a weights file."""

    package: Package
    arguments: dict[str, str]
    labels: str | None = None  # the settings of its energies, if a data set can share them
    has_hubbard: bool = False  # whether its labels had a U with oxygen: see `substitution`


def _fetch_sevennet(model: str) -> str:
    from sevenn.util import pretrained_name_to_path

    return pretrained_name_to_path(model)


def _sevennet(model: str, modal: str | None = None) -> Any:
    from sevenn.util import load_checkpoint
    from torch_sim.models.sevennet import SevenNetModel

    return SevenNetModel(load_checkpoint(model).build_model(), modal=modal)


def _fetch_uma(model: str) -> str:
    from fairchem.core.calculate.pretrained_mlip import pretrained_checkpoint_path_from_name

    return pretrained_checkpoint_path_from_name(model)


def _uma(model: str, task_name: str) -> Any:
    if HAS_CURRENT_TORCHSIM:
        from fairchem.core.calculate.torchsim_interface import FairChemModel

        return FairChemModel(model, task_name=task_name)
    from fairchem.core import FAIRChemCalculator

    # The default settings specialise the network to one composition.
    return FAIRChemCalculator.from_model_checkpoint(model, task_name, inference_settings="batch")


def _fetch_mace(model: str) -> str:
    from mace.calculators.foundations_models import download_mace_mp_checkpoint, mace_mp_urls

    if model not in mace_mp_urls:
        raise InputError(unknown("MACE model", model, mace_mp_urls))
    return download_mace_mp_checkpoint(model)


def _mace(model: str, head: str) -> Any:
    if HAS_CURRENT_TORCHSIM:
        from mace.calculators.mace_torchsim import MaceTorchSimModel

        return MaceTorchSimModel(model, head=head, compute_stress=False)
    from mace.calculators import mace_mp

    calculator = mace_mp(model, default_dtype="float64", head=head)
    if calculator.head != head:  # MACE would go on with its last head
        raise InputError(unknown("head", head, calculator.available_heads))
    return calculator


def _fetch_nequix(model: str) -> Path:
    local = data_dir() / "nequix" / f"{model}.nqx"
    if local.exists():
        return local
    from nequix.calculator import from_pretrained

    from_pretrained(model, use_kernel=False)
    return Path("~/.cache/nequix/models").expanduser() / local.name


def _nequix(model: str) -> Any:
    import jax

    if Path(model) != _fetch_nequix(NEQUIX):
        raise InputError("it takes no other weights")
    if jax.default_backend() != "cpu":
        from catflow.potentials.nequix_batched import BatchedNequix

        return BatchedNequix(Path(model))
    from catflow.potentials.nequix import NequixTeacher

    return NequixTeacher(Path(model))


def _extra(name: str) -> str:
    return f"install the `{name}` extra: {install_command(name)}"


_UMA = Package(("fairchem",), _extra("uma"), _fetch_uma, _uma)
_SEVENNET = Package(("sevenn", "torch_sim"), _extra("sevennet"), _fetch_sevennet, _sevennet)
_MACE = Package(("mace",), _extra("mace"), _fetch_mace, _mace)
_NEQUIX = Package(
    ("nequix",),
    "install it with the `teacher` extra: `make teacher` in catflow's folder",
    _fetch_nequix,
    _nequix,
)

FAMILIES = {
    "uma-oc20": Family(_UMA, {"model": "uma-s-1p2p1", "task_name": "oc20"}, OC20_SETTINGS),
    "sevennet-oc20": Family(_SEVENNET, {"model": "7net-omni", "modal": "oc20"}, OC20_SETTINGS),
    "mace-oc20": Family(_MACE, {"model": "mh-1", "head": "oc20_usemppbe"}),
    "sevennet-0": Family(_SEVENNET, {"model": "7net-0"}, has_hubbard=True),
    NEQUIX: Family(_NEQUIX, {"model": NEQUIX}, has_hubbard=True),
}
INSTALL = {name: f.package.install for f in FAMILIES.values() for name in f.package.modules}
