"""Joining a structure's relaxation and DFT results into its comparison."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from catflow.analysis.adsorbates import adsorbate_rmsd, composition
from catflow.analysis.comparison import Comparison, energy_difference
from catflow.analysis.metrics import mean_distance
from catflow.core.errors import CatflowError
from catflow.flows.documents import DFTDoc, RelaxationDoc
from catflow.flows.stages import STAGES, failure_in
from catflow.structures.anomalies import find_anomalies
from catflow.structures.geometry import max_force, rmsd
from catflow.structures.system import System

ELSEWHERE = "it was computed at another geometry"


def compare(system: System, results: Mapping[str, Any]) -> Comparison:
    """`results` has a document for each role of the structure, or None while it is to come."""
    comparison = _before_dft(system, results["relaxation"], results.get("ml_reference"))
    for role, result in results.items():
        if result and result.status == "failed" and not STAGES[role].is_optional:
            return failed(comparison, role, result.reason)
    if not all(results.values()):
        return comparison
    if "predicted" not in results:
        return comparison.model_copy(update={"status": "not_validated"})
    predicted: DFTDoc = results["predicted"]
    minimum = results["relaxation"].structure.system()
    if predicted.geometry_hash != minimum.geometry_hash:
        return failed(comparison, "predicted", ELSEWHERE)
    final = ended_at(minimum, predicted)
    comparison = comparison.model_copy(update=_at_the_minimum(predicted, system, final))
    if "reference" not in results:
        return comparison.model_copy(update={"status": "no_reference"})
    return _against(results["reference"], comparison, system, final, predicted)


def failed(comparison: Comparison, role: str, reason: str | None) -> Comparison:
    """The comparison, marked as failed in the stage of `role`."""
    return comparison.model_copy(update={"status": "failed", "reason": failure_in(role, reason)})


def ended_at(start: System, result: DFTDoc) -> System:
    """The geometry to which the energy of a calculation that began at `start` belongs."""
    return start.at(np.array(result.optimisation.positions)) if result.optimisation else start


def labelled_end(start: System, result: DFTDoc) -> System:
    """The same, with the converged calculation's energy and forces."""
    end = ended_at(start, result)
    return replace(end, energy=result.labelled_energy(), forces=np.array(result.forces))


def reference_start(system: System) -> System:
    """Where the reference's DFT begins: at the given reference, or else at the initial geometry."""
    return system if system.reference is None else system.at(system.reference)


def _before_dft(
    system: System, relaxation: RelaxationDoc | None, at_reference: RelaxationDoc | None
) -> Comparison:
    comparison = Comparison(id=system.id, status="pending", start_hash=system.geometry_hash)
    comparison.adsorbate, comparison.elements = composition(system)
    if relaxation:
        comparison.relaxation_status, comparison.steps = relaxation.status, relaxation.steps
        comparison.anomalies = relaxation.anomalies
        comparison.ml_seconds = relaxation.run.get("seconds")
        comparison.device = relaxation.run.get("device")
        ends = [r.ml_energy for r in (relaxation, at_reference) if r and r.status != "failed"]
        if len(energies := [energy for energy in ends if energy is not None]) == 2:
            comparison.ml_delta_e = energies[0] - energies[1]
    return comparison


def _at_the_minimum(predicted: DFTDoc, system: System, final: System) -> dict[str, Any]:
    figures = {
        "dft_energy": predicted.energy,
        "hamiltonian": predicted.hamiltonian,
        "dft_fmax": max_force(np.array(predicted.forces), system.fixed),
        "dft_seconds": predicted.run.get("seconds"),
    }
    if continued := predicted.optimisation:
        figures |= {
            "dft_fmax": continued.start_fmax,
            "dft_steps": continued.evaluations,
            "energy_gained": continued.start_energy - predicted.labelled_energy().value,
            "anomalies": list(find_anomalies(system, final)),
        }
    return figures


def _against(
    reference: DFTDoc, comparison: Comparison, system: System, final: System, predicted: DFTDoc
) -> Comparison:
    start = reference_start(system)
    if reference.geometry_hash != start.geometry_hash:
        return failed(comparison, "reference", ELSEWHERE)
    try:
        delta_e = energy_difference(predicted.labelled_energy(), reference.labelled_energy())
    except CatflowError as error:
        return failed(comparison, "reference", str(error))
    positions = ended_at(start, reference).positions
    seconds = [result.run.get("seconds") for result in (predicted, reference)]
    figures = {
        "delta_e": delta_e,
        "rmsd": rmsd(final, positions),
        "adsorbate_rmsd": adsorbate_rmsd(system, final.positions, positions),
        "mean_distance": mean_distance(final, positions),
        "reference_dft_steps": reference.optimisation and reference.optimisation.evaluations,
        "dft_seconds": None if None in seconds else sum(filter(None, seconds), 0.0),
    }
    return comparison.model_copy(update={"status": "compared", **figures})
