"""How often the 95 % intervals hold the truth, in seeded simulations.

python benchmarks/intervals.py [REPEATS]
"""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.stats import bootstrap
from tabulate import tabulate

from catflow.analysis.intervals import mean_interval, median_interval
from catflow.analysis.precision import estimate_mean, sample_needed

SPREAD, PRECISION, STRUCTURES = 0.8, 0.05, 25_000  # eV, eV, and the size of an OC20 split

Draw = Callable[[np.random.Generator, int], np.ndarray]


def _with_outliers(bulk: float, signs: tuple[int, ...]) -> Draw:
    def draw(rng: np.random.Generator, n: int) -> np.ndarray:
        values, count = rng.normal(0, bulk, n), rng.binomial(n, 0.01)
        values[rng.choice(n, count, False)] += rng.uniform(3, 8, count) * rng.choice(signs, count)
        return values - 0.055 * np.mean(signs)

    return draw


# Each has a mean of zero.
SHAPES: dict[str, Draw] = {
    "normal": lambda rng, n: rng.normal(0, SPREAD, n),
    "exponential": lambda rng, n: rng.exponential(SPREAD, n) - SPREAD,
    "log-normal": lambda rng, n: (rng.lognormal(0, 1, n) - np.exp(0.5)) * SPREAD / 2.161,
    "Student's t, 3 degrees": lambda rng, n: rng.standard_t(3, n) * SPREAD / np.sqrt(3),
    "0.8 eV, 1 % outliers above": _with_outliers(0.8, (1,)),
    "0.3 eV, 1 % outliers above": _with_outliers(0.3, (1,)),
    "0.1 eV, 1 % outliers above": _with_outliers(0.1, (1,)),
    "0.1 eV, 1 % outliers either side": _with_outliers(0.1, (-1, 1)),
}


class Outcome(NamedTuple):
    """Of many campaigns."""

    coverage: float
    pairs: float  # validated, on average


def fixed_size(draw: Draw, n: int, repeats: int, interval: Callable = mean_interval) -> float:
    """The share of samples of `n` whose interval holds zero."""
    rng = np.random.default_rng(0)
    ends = np.array([interval(draw(rng, n))[-2:] for _ in range(repeats)])
    return float(((ends[:, 0] <= 0) & (ends[:, 1] >= 0)).mean())


def of_median(draw: Draw, n: int, repeats: int) -> float:
    """The same for the median."""
    truth = np.median(draw(np.random.default_rng(1), 2_000_000))
    return fixed_size(lambda rng, n: draw(rng, n) - truth, n, repeats, median_interval)


def percentile_bootstrap(values: np.ndarray) -> tuple[float, float]:
    """The textbook interval, for comparison."""
    found = bootstrap((values,), np.mean, n_resamples=999, method="percentile", rng=0)
    return found.confidence_interval


def to_precision(
    draw: Draw, correlation: float | None, repeats: int, structures: int = STRUCTURES
) -> Outcome:
    """Validate round by round, as a campaign does. The model's ΔE is DFT's plus noise and bias."""
    rng = np.random.default_rng(0)
    spread = draw(rng, 1_000_000).std()
    hits, pairs = 0, 0
    for _ in range(repeats):
        truth, ml = draw(rng, structures), None
        if correlation is not None:
            noise = rng.normal(0.3, spread * np.sqrt(1 - correlation**2), structures)
            ml = correlation * truth + noise
        n, wanted = -1, 0
        while wanted > n:
            n = wanted
            known = truth[:n], None if ml is None else ml[:n], ml
            wanted = sample_needed(*known, PRECISION, structures)
        estimate = estimate_mean(*known)
        hits, pairs = hits + (estimate.low <= 0 <= estimate.high), pairs + n
    return Outcome(hits / repeats, pairs / repeats)


def main(repeats: int = 4000) -> None:
    """Print the two tables of docs/statistics.md."""
    sizes, correlations = (500, 1000, 5000), (None, 0.0, 0.9)
    rows = [
        [
            name,
            *(100 * fixed_size(draw, n, repeats) for n in sizes),
            100 * of_median(draw, 500, repeats),
            100 * fixed_size(draw, 500, repeats // 4, percentile_bootstrap),
            100 * fixed_size(draw, 100, repeats // 4),
        ]
        for name, draw in SHAPES.items()
    ]
    headers = ["ΔE", *(f"n = {n}" for n in sizes), "median, 500"]
    headers += ["percentile bootstrap, 500", "n = 100"]
    print(tabulate(rows, headers, "pipe", floatfmt=".1f"), end="\n\n", flush=True)
    rows = []
    for name, draw in SHAPES.items():
        outcomes = [to_precision(draw, correlation, repeats) for correlation in correlations]
        rows.append([name, *(f"{100 * o.coverage:.1f} ({o.pairs:.0f})" for o in outcomes)])
    print(tabulate(rows, ["ΔE", "no ML energies", "correlation 0", "correlation 0.9"], "pipe"))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
