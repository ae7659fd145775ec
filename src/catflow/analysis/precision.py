"""Validation to a precision: the mean ΔE from a random sample, and how large a sample it needs.

Throughout, `delta_e` (n,) is DFT's ΔE of the validated pairs, `ml_validated` (n,) the model's ΔE
of the same pairs, and `ml_all` (N,) the model's ΔE of all structures, those n included. All are in
eV. The last two may be None, or hold NaN.
"""

from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from catflow.analysis.intervals import NORMAL_QUANTILE, ROUGH_BELOW, Estimate, mean_interval
from catflow.core.errors import InputError

# A sample that has met no outlier yet looks precise, and stopping there would cost coverage. These
# two, in eV, over the precision give the fewest pairs. Outliers of 5 eV that are common enough to
# move the mean by the precision are then expected 3 and 6 times.
PILOT_SCALE = 15.0
BLIND_SCALE = 30.0  # unless the model halves the variance, and so can warn of outliers
GROWTH = (1.05, 2.0)  # the least and the most by which one round multiplies the sample
ML_LIMIT = 10.0  # eV: beyond it, a model's ΔE tells only that the relaxation blew up
OUTLIER_SIGMAS = 4.0
OUTLIER_SHARE = 0.02  # of the variance


def estimate_mean(
    delta_e: ArrayLike,
    ml_validated: ArrayLike | None = None,
    ml_all: ArrayLike | None = None,
    seed: int = 0,
) -> Estimate:
    """The mean ΔE and its 95 % interval, with the model's ΔE, f, as a control variate.

    The mean is that of ΔE − λ (f − mean of all f), where λ is the slope of ΔE on f. This is
    prediction-powered inference; where it would not narrow the interval, λ is 0. If the model sees
    outliers beyond any that were validated, the interval reaches out by what they would add.
    """
    terms, ml_error, unseen = _corrected(delta_e, ml_validated, ml_all)
    mean, low, high = mean_interval(terms, seed)
    if ml_error:
        below, above = np.hypot([mean - low, high - mean], NORMAL_QUANTILE * ml_error).tolist()
        low, high = mean - below, mean + above
    return Estimate(mean, low + min(unseen, 0), high + max(unseen, 0))


def uses_control_variate(
    delta_e: ArrayLike, ml_validated: ArrayLike | None, ml_all: ArrayLike | None
) -> bool:
    """Whether `estimate_mean` finds the model's ΔE to be of any help."""
    return _corrected(delta_e, ml_validated, ml_all).ml_error > 0


def sample_needed(
    delta_e: ArrayLike,
    ml_validated: ArrayLike | None,
    ml_all: ArrayLike | None,
    precision: float,
    cap: int | None = None,
) -> int:
    """How many validated pairs are wanted in all, at most `cap`. Ask again after each round.

    With no pairs yet, that is the pilot. It is no more than `len(delta_e)` once both ends of the
    interval are within `precision` of the mean.
    """
    if not 0 < precision < np.inf:
        raise InputError(f"precision must be above zero, not {precision}")
    n, wanted = np.size(delta_e), max(ROUGH_BELOW, ceil(PILOT_SCALE / precision))
    if n >= wanted:
        excess = estimate_mean(delta_e, ml_validated, ml_all).half_width / precision
        wanted = n if excess <= 1 else ceil(n * np.clip(excess**2, *GROWTH))
        if 2 * _corrected(delta_e, ml_validated, ml_all).terms.var() >= np.asarray(delta_e).var():
            wanted = max(wanted, ceil(BLIND_SCALE / precision))
    return wanted if cap is None else min(wanted, cap)


def outliers(
    delta_e: ArrayLike, ml_validated: ArrayLike | None = None, ml_all: ArrayLike | None = None
) -> list[tuple[int, float]]:
    """The pairs that widen the interval, worst first: their indices and shares of the variance.

    Each lies far outside the bulk, whose spread is taken from the median absolute deviation.
    """
    terms = _corrected(delta_e, ml_validated, ml_all).terms
    if len(terms) < 3 or not terms.var():
        return []
    deviations = np.abs(terms - np.median(terms))
    is_far = deviations > OUTLIER_SIGMAS * 1.4826 * np.median(deviations)
    shares = (terms - terms.mean()) ** 2 / (len(terms) * terms.var())
    found = np.flatnonzero(is_far & (shares >= OUTLIER_SHARE))
    return [(int(i), float(shares[i])) for i in sorted(found, key=lambda i: -shares[i])]


class _Corrected(NamedTuple):
    terms: np.ndarray  # (n,), whose mean is the estimate
    ml_error: float = 0.0  # the standard error that the mean of `ml_all` adds
    unseen: float = 0.0  # what the model's ΔE beyond the validated range adds to its own mean


def _corrected(
    delta_e: ArrayLike, ml_validated: ArrayLike | None, ml_all: ArrayLike | None
) -> _Corrected:
    plain = np.asarray(delta_e, float)
    if ml_validated is None or ml_all is None or not ROUGH_BELOW <= len(plain) < np.size(ml_all):
        return _Corrected(plain)
    own, every = np.asarray(ml_validated, float), np.asarray(ml_all, float)
    if not np.isfinite(own).any():
        return _Corrected(plain)
    middle = own[np.isfinite(own)].clip(-ML_LIMIT, ML_LIMIT).mean()
    own, every = (
        np.where(np.isfinite(f), f, middle).clip(-ML_LIMIT, ML_LIMIT) for f in (own, every)
    )
    # DFT has checked no slope beyond the validated range.
    within = every.clip(own.min(), own.max())
    terms, ml_error = _regressed(plain, own, within)
    return _Corrected(terms, ml_error, float(every.mean() - within.mean()))


def _regressed(plain: np.ndarray, own: np.ndarray, every: np.ndarray) -> tuple[np.ndarray, float]:
    x, y = own - own.mean(), plain - plain.mean()
    others = x @ x - x * x
    if others.min() <= 1e-9 * (x @ x):  # at most one value differs from the rest
        return plain, 0.0
    # Each pair's slope comes from the other pairs, so that a lucky fit cannot hide any variance.
    slopes = (x @ y - x * y) / others
    terms = plain - slopes * (own - every.mean())
    ml_error = float(abs(slopes.mean()) * every.std() / np.sqrt(len(every)))
    helps = terms.var() + len(plain) * ml_error**2 < plain.var()
    return (terms, ml_error) if helps else (plain, 0.0)
