"""Relax catalyst structures with learned potentials, and validate them with DFT."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from catflow.core.errors import InputError
    from catflow.datasets.files import read
    from catflow.dft.molecular.api import dm21
    from catflow.evaluation.accuracy import evaluate
    from catflow.evaluation.conformance import check_potential
    from catflow.flows.benchmark_functionals import BenchmarkFunctionalsMaker
    from catflow.flows.relax_and_validate import RelaxAndValidateMaker
    from catflow.flows.screen_adsorption import ScreenAdsorptionMaker
    from catflow.flows.train import TrainMaker
    from catflow.potentials.calculator import GNSCalculator
    from catflow.relaxation.api import relax
    from catflow.structures.species import Species

__all__ = [
    "BenchmarkFunctionalsMaker",
    "GNSCalculator",
    "InputError",
    "RelaxAndValidateMaker",
    "ScreenAdsorptionMaker",
    "Species",
    "TrainMaker",
    "check_potential",
    "dm21",
    "evaluate",
    "read",
    "relax",
]

# JAX and jobflow take seconds to import, so each name is loaded on first use.
_MODULES = {
    "BenchmarkFunctionalsMaker": "catflow.flows.benchmark_functionals",
    "GNSCalculator": "catflow.potentials.calculator",
    "InputError": "catflow.core.errors",
    "RelaxAndValidateMaker": "catflow.flows.relax_and_validate",
    "ScreenAdsorptionMaker": "catflow.flows.screen_adsorption",
    "Species": "catflow.structures.species",
    "TrainMaker": "catflow.flows.train",
    "check_potential": "catflow.evaluation.conformance",
    "dm21": "catflow.dft.molecular.api",
    "evaluate": "catflow.evaluation.accuracy",
    "read": "catflow.datasets.files",
    "relax": "catflow.relaxation.api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'catflow' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
