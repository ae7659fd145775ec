"""Joining a structure's relaxation and DFT results into its comparison."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from catflow.analysis.comparison import Comparison, energy_difference
from catflow.core.errors import CatflowError
from catflow.flows.documents import DFTDoc, RelaxationDoc
from catflow.flows.stages import failure_in
from catflow.structures.geometry import max_force, rmsd
from catflow.structures.system import System

ELSEWHERE = "it was computed at another geometry"


def compare(system: System, results: Mapping[str, Any]) -> Comparison:
    """`results` has a document for each role of the structure, or None while it is to come."""
    comparison = Comparison(id=system.id, status="pending")
    relaxation: RelaxationDoc | None = results["relaxation"]
    if relaxation:
        comparison.relaxation_status, comparison.steps = relaxation.status, relaxation.steps
        comparison.anomalies = relaxation.anomalies
    for role, result in results.items():
        if result and result.status == "failed":
            return failed(comparison, role, result.reason)
    if not relaxation or not all(results.values()):
        return comparison
    predicted: DFTDoc = results["predicted"]
    final = relaxation.structure.system()
    if predicted.geometry_hash != final.geometry_hash:
        return failed(comparison, "predicted", ELSEWHERE)
    comparison.dft_energy = predicted.energy
    comparison.dft_fmax = max_force(np.array(predicted.forces), system.fixed)
    if continued := predicted.optimisation:
        final = final.at(np.array(continued.positions))
        comparison.dft_fmax, comparison.dft_steps = continued.start_fmax, continued.evaluations
        comparison.energy_gained = continued.start_energy - predicted.labelled_energy().value
    if "reference" not in results:
        return comparison.model_copy(update={"status": "no_reference"})
    return _against(results["reference"], comparison, system, final, predicted)


def failed(comparison: Comparison, role: str, reason: str | None) -> Comparison:
    """The comparison, marked as failed in the stage of `role`."""
    return comparison.model_copy(update={"status": "failed", "reason": failure_in(role, reason)})


def _against(
    reference: DFTDoc, comparison: Comparison, system: System, final: System, predicted: DFTDoc
) -> Comparison:
    start = system if system.reference is None else system.at(system.reference)
    if reference.geometry_hash != start.geometry_hash:
        return failed(comparison, "reference", ELSEWHERE)
    try:
        delta_e = energy_difference(predicted.labelled_energy(), reference.labelled_energy())
    except CatflowError as error:
        return failed(comparison, "reference", str(error))
    positions = start.positions
    if relaxed := reference.optimisation:
        positions, comparison.reference_dft_steps = np.array(relaxed.positions), relaxed.evaluations
    figures = {"delta_e": delta_e, "rmsd": rmsd(final, positions)}
    return comparison.model_copy(update={"status": "compared", **figures})
