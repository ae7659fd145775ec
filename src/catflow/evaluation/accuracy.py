"""A potential's errors on a data set's forces, energies and relaxed geometries."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from catflow.analysis import metrics
from catflow.core.errors import InputError
from catflow.datasets.files import read_systems
from catflow.datasets.trajectories import as_starting_points
from catflow.evaluation.figures import Evaluation
from catflow.potentials.checkpoint import Potential
from catflow.potentials.loading import PotentialLike, display_name, get_potential
from catflow.relaxation.engine import Relaxed, predict_systems, relax_systems
from catflow.relaxation.protocols import DEFAULT_PROTOCOL, Protocol, fit_together
from catflow.structures.anomalies import find_anomalies
from catflow.structures.checks import malformation
from catflow.structures.system import System

log = logging.getLogger(__name__)

Figures = dict[str, Any]  # some fields of an `Evaluation`


def evaluate(
    dataset: str | Path | Sequence[str | Path],
    potential: PotentialLike = None,
    protocol: str | Protocol = DEFAULT_PROTOCOL,
    *,
    easy: str | Path | None = None,
    sample: int | None = None,
    seed: int = 0,
    max_steps: int | None = None,
    fmax: float | None = None,
) -> Evaluation:
    """Predict each labelled frame, and relax each structure that has a reference geometry.

    A trajectory gives all its frames, and one relaxation from its first to its last. `sample`
    limits each of the two to that many. The other arguments are those of `catflow.relax`.

    >>> evaluate("mini").adwt
    """
    if (sample is not None and sample < 1) or seed < 0:
        raise InputError("sample must be above zero, and seed cannot be negative")
    models, stages = fit_together(get_potential(potential, easy), protocol, max_steps, fmax)
    paths = [dataset] if isinstance(dataset, str | Path) else dataset
    frames, starts, left_out = _select(paths, models)
    frames, starts = _sample(frames, sample, seed), _sample(starts, sample, seed)
    models.require_elements([*frames, *starts])
    return Evaluation(
        potential=display_name(potential),
        protocol=protocol if isinstance(protocol, str) else "custom",
        n_left_out=left_out,
        **_frame_figures(frames, models),
        **(_relaxation_figures(starts, relax_systems(starts, models, stages)) if starts else {}),
    )


def _select(
    paths: Sequence[str | Path], potential: Potential
) -> tuple[list[System], list[System], int]:
    """Labelled frames, starts of relaxations, and how many structures are left out."""
    everything, name = read_systems(paths), ", ".join(map(str, paths))
    unseen = [system for system in everything if system.adslab_hash not in potential.trained_on]
    if not unseen:
        raise InputError(
            f"{name}: the potential was trained or selected on all of these structures"
        )
    frames = [s for s in unseen if s.forces is not None or s.energy is not None]
    starts = [s for s in as_starting_points(unseen) if s.reference is not None]
    if not frames and not starts:
        raise InputError(f"{name}: no structure has forces, an energy or a reference geometry")
    for frame in frames:
        if not all(np.isfinite(label).all() for label in _labels(frame)):
            raise InputError(f"{frame.label}: its energy or forces are not finite")
    return frames, starts, len(everything) - len(unseen)


def _labels(frame: System) -> list[Any]:
    energy = frame.energy.value if frame.energy else None
    return [label for label in (energy, frame.forces) if label is not None]


def _sample(systems: list[System], size: int | None, seed: int) -> list[System]:
    chosen = np.random.default_rng(seed).permutation(len(systems))[:size]
    return [systems[index] for index in sorted(chosen)]


def _frame_figures(frames: list[System], potential: Potential) -> Figures:
    results = predict_systems(frames, potential)
    _report_failures(results)
    pairs = [(r.system, s) for r, s in zip(results, frames, strict=True) if r.status != "failed"]
    counts = {"n_frames": len(frames), "n_frames_failed": len(frames) - len(pairs)}
    return counts | _force_figures(pairs) | _energy_figures(pairs, potential)


def _force_figures(pairs: list[tuple[System, System]]) -> Figures:
    """Means over the free atoms of all frames together."""
    forces = [
        (predicted.forces[~frame.fixed], frame.forces[~frame.fixed])
        for predicted, frame in pairs
        if predicted.forces is not None and frame.forces is not None and not frame.fixed.all()
    ]
    if not forces:
        return {}
    predictions, labels = map(np.concatenate, zip(*forces, strict=True))
    return {
        "force_mae": metrics.mean_absolute_error(predictions, labels),
        "force_mae_of_zero": metrics.mean_absolute_error(np.zeros_like(labels), labels),
        "force_cosine": metrics.mean_cosine(predictions, labels),
    }


def _energy_figures(pairs: list[tuple[System, System]], potential: Potential) -> Figures:
    energies = [(p.energy, frame.energy) for p, frame in pairs if p.energy and frame.energy]
    if not energies:
        return {}
    kind, settings = potential.force_field.energy_kind, potential.force_field.labels
    for _, label in energies:
        if (label.kind, label.settings) != (kind, settings) or settings == "unknown":
            return {
                "energy_note": f"the potential gives {kind} energies ({settings}), "
                f"and the labels are {label.kind} energies ({label.settings})"
            }
    predictions, labels = np.array([(own.value, label.value) for own, label in energies]).T
    return {"energy_mae": metrics.mean_absolute_error(predictions, labels)}


def _relaxation_figures(starts: list[System], results: list[Relaxed]) -> Figures:
    """A failed relaxation misses every threshold of ADwT."""
    _report_failures(results)
    before, after = np.full((2, len(starts)), np.inf)
    blown_up = anomalous_references = 0
    for index, (start, result) in enumerate(zip(starts, results, strict=True)):
        if start.reference is None or malformation(start):
            continue
        before[index] = metrics.mean_distance(start, start.reference)
        anomalous_references += bool(find_anomalies(start, start.at(start.reference)))
        if result.status != "failed":
            after[index] = metrics.mean_distance(result.system, start.reference)
            blown_up += metrics.has_blown_up(start, result.system.positions, start.reference)
    steps = [result.steps for result in results if result.status != "failed"]
    return {
        "n_relaxations": len(starts),
        "adwt": metrics.adwt(after),
        "adwt_unrelaxed": metrics.adwt(before),
        "median_steps": float(np.median(steps)) if steps else None,
        "converged_share": sum(result.status == "converged" for result in results) / len(results),
        "n_failed": len(results) - len(steps),
        "n_blown_up": blown_up,
        "n_anomalous": sum(bool(result.anomalies) for result in results),
        "n_anomalous_references": anomalous_references,
    }


def _report_failures(results: list[Relaxed]) -> None:
    if failed := [result for result in results if result.reason]:
        first = failed[0]
        log.warning("%d failed; the first is %s: %s", len(failed), first.system.label, first.reason)
