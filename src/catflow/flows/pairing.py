"""Joining a structure's relaxation and single points into its comparison."""

import numpy as np

from catflow.analysis.comparison import Comparison, energy_difference
from catflow.core.errors import CatflowError
from catflow.flows.documents import RelaxationDoc, SinglePointDoc, SystemDoc
from catflow.structures.geometry import max_force, rmsd

STAGES = {
    "relaxation": "ML relaxation",
    "predicted": "DFT at the ML minimum",
    "reference": "DFT at the reference",
}


def compare(
    structure: SystemDoc,
    relaxation: RelaxationDoc | None,
    predicted: SinglePointDoc | None,
    reference: SinglePointDoc | None,
) -> Comparison:
    """A result that is None leaves the comparison pending, unless another one has failed."""
    comparison = Comparison(id=structure.id, status="pending")
    if relaxation:
        comparison.relaxation_status, comparison.steps = relaxation.status, relaxation.steps
        comparison.anomalies = relaxation.anomalies
    for role, result in zip(STAGES, (relaxation, predicted, reference), strict=True):
        if result and result.status == "failed":
            return failed(comparison, role, result.reason)
    if not relaxation or not predicted or (structure.reference and not reference):
        return comparison
    system, final = structure.system(), relaxation.structure.system()
    if predicted.geometry_hash != final.geometry_hash:
        return failed(comparison, "predicted", "it was computed at another geometry")
    comparison.dft_energy = predicted.energy
    comparison.dft_fmax = max_force(np.array(predicted.forces), system.fixed)
    if system.reference is None or reference is None:
        return comparison.model_copy(update={"status": "no_reference"})
    if reference.geometry_hash != system.at(system.reference).geometry_hash:
        return failed(comparison, "reference", "it was computed at another geometry")
    try:
        delta_e = energy_difference(predicted.labelled_energy(), reference.labelled_energy())
    except CatflowError as error:
        return failed(comparison, "reference", str(error))
    figures = {"delta_e": delta_e, "rmsd": rmsd(final, system.reference)}
    return comparison.model_copy(update={"status": "compared", **figures})


def failed(comparison: Comparison, role: str, reason: str | None) -> Comparison:
    """The comparison, marked as failed in the stage of `role`."""
    return comparison.model_copy(update={"status": "failed", "reason": f"{STAGES[role]}: {reason}"})
