"""OC20's measures of a potential, as functions of arrays."""

import numpy as np

from catflow.structures.geometry import displacement
from catflow.structures.system import System

ADWT_THRESHOLDS = np.arange(0.01, 0.5, 0.001)  # Å
AFBT_THRESHOLDS = np.arange(0.01, 0.4, 0.001)  # eV/Å
BLOW_UP = 5.0  # Å


def mean_absolute_error(predicted: np.ndarray, labels: np.ndarray) -> float:
    """The mean over all components."""
    return float(np.abs(predicted - labels).mean())


def mean_cosine(predicted: np.ndarray, labels: np.ndarray) -> float:
    """The mean cosine between the rows of two arrays (n, 3). A zero vector counts as 0."""
    lengths = np.linalg.norm(predicted, axis=1) * np.linalg.norm(labels, axis=1)
    return float(((predicted * labels).sum(axis=1) / np.maximum(lengths, 1e-30)).mean())


def mean_distance(system: System, positions: np.ndarray) -> float:
    """The mean minimum-image distance of the free atoms from `positions`, in Å."""
    distances = np.linalg.norm(displacement(system, positions)[~system.fixed], axis=1)
    return float(distances.mean()) if distances.size else 0.0


def adwt(distances: np.ndarray) -> float:
    """The share of systems whose `mean_distance` is within a threshold, averaged over those."""
    return _share_below(distances, ADWT_THRESHOLDS)


def afbt(fmax: np.ndarray) -> float:
    """The share of systems whose largest DFT force is below a threshold, averaged over those."""
    return _share_below(fmax, AFBT_THRESHOLDS)


def has_blown_up(start: System, positions: np.ndarray, reference: np.ndarray) -> bool:
    """Whether an atom went over `BLOW_UP` further than any atom goes to reach the reference.

    `positions` are unwrapped, as relaxations leave them: in a small cell, the minimum image
    would hide any distance.
    """
    expected = np.linalg.norm(displacement(start, reference), axis=1).max()
    return bool(np.linalg.norm(positions - start.positions, axis=1).max() > expected + BLOW_UP)


def _share_below(values: np.ndarray, thresholds: np.ndarray) -> float:
    return float(np.searchsorted(np.sort(values), thresholds).mean() / len(values))
