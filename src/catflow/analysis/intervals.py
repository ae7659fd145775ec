"""95 % intervals that keep their coverage on skewed and heavy-tailed samples.

docs/statistics.md has the simulations by which they were chosen.
"""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

TAILS = np.array([0.025, 0.975])
NORMAL_QUANTILE = float(ndtri(TAILS[1]))
ROUGH_BELOW = 30  # values; with fewer, one outlier that was missed can undo any interval
RESAMPLES = 9999
RESAMPLE_BELOW = 300  # values; from there on, the bootstrap's expansion takes its place


class Estimate(NamedTuple):
    """A mean and its 95 % interval."""

    mean: float
    low: float
    high: float

    @property
    def half_width(self) -> float:
        """The distance to the further end."""
        return max(self.mean - self.low, self.high - self.mean)


def mean_interval(values: np.ndarray, seed: int = 0) -> Estimate:
    """The BCa bootstrap interval of the mean, widened to Student's wherever that reaches further.

    The bootstrap alone falls short if there are outliers on both sides, and Student's interval
    if they are all on one. One value gives an infinite interval, and none gives NaN.
    """
    values = np.sort(values)  # so that their order changes nothing
    if len(values) < 2:
        return Estimate(float(values[0]) if len(values) else np.nan, -np.inf, np.inf)
    mean, error = values.mean(), values.std(ddof=1) / np.sqrt(len(values))
    ends = mean + error * stdtrit(len(values) - 1, TAILS)
    if error > 0:
        is_small = len(values) < RESAMPLE_BELOW
        skewed = _resampled(values, seed) if is_small else ends + error * _skew_shift(values)
        ends = np.append(ends, skewed)
    return Estimate(float(mean), float(np.nanmin(ends)), float(np.nanmax(ends)))


def median_interval(values: np.ndarray) -> tuple[float, float]:
    """The percentile bootstrap interval of the median, exactly as endless resampling would give.

    The k-th of a resample's n values is the sample's quantile at a Beta(k, n + 1 − k) variable.
    """
    n = len(values)
    middle = np.array([(n + 1) // 2, n // 2 + 1])
    low, high = np.sort(values)[(n * betaincinv(middle, n + 1 - middle, TAILS)).astype(int)]
    return float(low), float(high)


def _resampled(values: np.ndarray, seed: int) -> tuple[float, float]:
    from scipy.stats import bootstrap

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # values that are nearly equal give NaN
        found = bootstrap((values,), np.mean, n_resamples=RESAMPLES, batch=1000, rng=seed)
    return found.confidence_interval


def _skew_shift(values: np.ndarray) -> float:
    """By how many standard errors BCa moves both ends, to first order: γ (2z² + 1) / (6 √n)."""
    scaled = (values - values.mean()) / values.std()
    skewness = (scaled * scaled * scaled).mean()
    return skewness * (2 * NORMAL_QUANTILE**2 + 1) / (6 * np.sqrt(len(values)))
