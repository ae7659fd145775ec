"""From the documents of a screening's member to its outcome."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from catflow.analysis.screening.outcomes import Minimum, Outcome
from catflow.dft.theory import theory_of
from catflow.flows.documents import DFTDoc
from catflow.flows.packing import unpack
from catflow.flows.pairing import ELSEWHERE, labelled_end
from catflow.flows.stages import failure_in
from catflow.flows.tasks import Member
from catflow.structures.geometry import max_force
from catflow.structures.placements import slab_of
from catflow.structures.symmetry import SurfaceSymmetry, surface_symmetry
from catflow.structures.system import System

DFT_ROLES = {"placement": "predicted", "slab": "slab", "gas": "gas"}
NO_ENERGY = "the potential gives no energy to rank its minima by"


def outcome_of(member: Member, results: Mapping[str, Any]) -> Outcome:
    """`results` has a document, or None while it is to come, for each role that is not held."""
    outcome = Outcome(id=member.id, status="pending", **member.about or {})
    initial, role = unpack(member.structure), DFT_ROLES[outcome.kind]
    relaxation, result = results.get("relaxation"), results.get(role)
    if relaxation:
        if relaxation.status == "failed" or relaxation.ml_energy is None:
            return _failed(outcome, "relaxation", relaxation.reason or NO_ENERGY)
        outcome.ml = Minimum.of(initial, relaxation.structure.system(), relaxation.ml_energy)
    if not all(results.values()):
        return outcome
    if not result:
        return outcome.model_copy(update={"status": "held"})
    if result.status == "failed":
        return _failed(outcome, role, result.reason)
    if relaxation and result.geometry_hash != relaxation.geometry_hash:
        return _failed(outcome, role, ELSEWHERE)
    final = final_system(initial, results)
    outcome.status, outcome.theory = "computed", theory_of(result.parameters)
    outcome.dft = Minimum.of(initial, final, result.energy)
    outcome.dft_fmax = max_force(np.array(result.forces), initial.fixed)
    outcome.dft_evaluations = result.optimisation.evaluations if result.optimisation else 1
    return outcome


def final_system(initial: System, results: Mapping[str, Any]) -> System:
    """Where DFT has ended, with its energy and forces, or else the ML minimum."""
    relaxation = results.get("relaxation")
    system = initial.at(relaxation.structure.positions) if relaxation else initial
    for result in results.values():
        if isinstance(result, DFTDoc) and result.status == "converged":
            system = labelled_end(system, result)
    return system


def symmetries_of(placements: Iterable[Member]) -> dict[str, SurfaceSymmetry]:
    """That of each slab that these members are on."""
    adslabs = {m.about["slab"]: m.structure for m in placements if m.about and m.about["slab"]}
    return {name: surface_symmetry(slab_of(unpack(packed))) for name, packed in adslabs.items()}


def _failed(outcome: Outcome, role: str, reason: str | None) -> Outcome:
    return outcome.model_copy(update={"status": "failed", "reason": failure_in(role, reason)})
