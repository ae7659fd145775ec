"""The figures of a campaign."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from catflow.analysis.comparison import Comparison

MARGIN = 0.1  # eV: the paper counts a structure as good if it is at most this far above
RESAMPLES = 9999


class Figures(BaseModel):
    """Statistics over `n` pairs. What `n` is too small for is None."""

    n: int
    mean_delta_e: float | None = None  # eV
    ci_low: float | None = None  # eV: 95 % percentile bootstrap interval of the mean
    ci_high: float | None = None
    share_within_or_lower: float | None = None
    mean_rmsd: float | None = None  # Å
    median_steps: float | None = None
    median_dft_fmax: float | None = None  # eV/Å


class Summary(Figures):
    """The figures of all pairs, those of the anomaly-free ones, and what is in neither."""

    n_failed: int
    n_pending: int
    n_no_reference: int
    n_max_steps: int  # relaxations that ran out of steps; their pairs count all the same
    anomaly_free: Figures


def summarise(comparisons: Sequence[Comparison]) -> Summary:
    """The same comparisons give the same summary, in any order."""
    done = [c for c in comparisons if c.status in ("compared", "no_reference")]
    return Summary(
        **_figures(done).model_dump(),
        n_failed=sum(c.status == "failed" for c in comparisons),
        n_pending=sum(c.status == "pending" for c in comparisons),
        n_no_reference=sum(c.status == "no_reference" for c in comparisons),
        n_max_steps=sum(c.relaxation_status == "max_steps" for c in done),
        anomaly_free=_figures([c for c in done if not c.anomalies]),
    )


def bootstrap_interval(values: np.ndarray, seed: int = 0) -> tuple[float, float]:
    """The 95 % percentile bootstrap interval of the mean of two or more values."""
    from scipy.stats import bootstrap

    low, high = bootstrap(
        (np.sort(values),),
        np.mean,
        n_resamples=RESAMPLES,
        batch=max(1, 2**20 // len(values)),
        method="percentile",
        rng=seed,
    ).confidence_interval
    return float(low), float(high)


def _figures(done: Sequence[Comparison]) -> Figures:
    pairs = [c for c in done if c.status == "compared"]
    figures = Figures(n=len(pairs))
    if done:
        figures.median_steps = float(np.median(np.array([c.steps for c in done])))
        figures.median_dft_fmax = float(np.median(np.array([c.dft_fmax for c in done])))
    delta_e = np.sort(np.array([c.delta_e for c in pairs]))
    if pairs:
        figures.mean_delta_e = float(delta_e.mean())
        figures.share_within_or_lower = float((delta_e <= MARGIN).mean())
        figures.mean_rmsd = float(np.sort(np.array([c.rmsd for c in pairs])).mean())
    if len(pairs) > 1:
        figures.ci_low, figures.ci_high = bootstrap_interval(delta_e)
    return figures
