"""Relax catalyst structures with learned potentials, and validate them with DFT."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from catflow.core.errors import InputError
    from catflow.datasets.files import read
    from catflow.evaluation.accuracy import evaluate
    from catflow.evaluation.conformance import check_potential
    from catflow.flows.relax_and_validate import RelaxAndValidateMaker
    from catflow.flows.screen_adsorption import ScreenAdsorptionMaker
    from catflow.flows.train import TrainMaker
    from catflow.potentials.calculator import GNSCalculator
    from catflow.relaxation.api import relax

__all__ = [
    "GNSCalculator",
    "InputError",
    "RelaxAndValidateMaker",
    "ScreenAdsorptionMaker",
    "TrainMaker",
    "check_potential",
    "evaluate",
    "read",
    "relax",
]

# JAX and jobflow take seconds to import, so each name is loaded on first use.
_MODULES = {
    "GNSCalculator": "catflow.potentials.calculator",
    "InputError": "catflow.core.errors",
    "RelaxAndValidateMaker": "catflow.flows.relax_and_validate",
    "ScreenAdsorptionMaker": "catflow.flows.screen_adsorption",
    "TrainMaker": "catflow.flows.train",
    "check_potential": "catflow.evaluation.conformance",
    "evaluate": "catflow.evaluation.accuracy",
    "read": "catflow.datasets.files",
    "relax": "catflow.relaxation.api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'catflow' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
