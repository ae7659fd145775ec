"""The figures of a campaign. docs/statistics.md defines each."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, Literal, get_args

import numpy as np
from pydantic import BaseModel

from catflow.analysis.columns import Columns
from catflow.analysis.comparison import Comparison
from catflow.analysis.intervals import ROUGH_BELOW, Estimate, median_interval
from catflow.analysis.metrics import adwt, afbt
from catflow.analysis.precision import estimate_mean, outliers, uses_control_variate
from catflow.structures.anomalies import ANOMALIES

VERSION = 1  # raise it when the same comparisons start to give another summary
MARGIN = 0.1  # eV: the paper counts a structure as good if it is at most this far above
SHARES = ("lower", "within", "above", "within_or_lower")
VALIDATED = ("compared", "no_reference")
FINISHED = (*VALIDATED, "not_validated")

By = Literal["adsorbate", "element"]
BREAKDOWNS: tuple[By, ...] = get_args(By)
Sample = tuple[np.ndarray, np.ndarray | None, np.ndarray | None]  # as `estimate_mean` takes it


class Distribution(BaseModel):
    """Of `n` energy differences, in eV. What `n` is too small for is None."""

    n: int
    mean_delta_e: float | None = None
    ci_low: float | None = None  # the mean's 95 % interval
    ci_high: float | None = None
    rough: bool = False  # whether the intervals rest on too few pairs
    control_variate: bool = False  # whether the model's ΔE went into the mean
    median_delta_e: float | None = None
    median_ci_low: float | None = None
    median_ci_high: float | None = None
    share_lower: float | None = None
    share_within: float | None = None
    share_above: float | None = None
    share_within_or_lower: float | None = None

    @property
    def estimate(self) -> Estimate | None:
        """The mean with its interval, if it has one."""
        if self.mean_delta_e is None or self.ci_low is None or self.ci_high is None:
            return None
        return Estimate(self.mean_delta_e, self.ci_low, self.ci_high)


class Figures(Distribution):
    """Of `n` pairs, and of the structures beside them that have what a figure needs."""

    n_validated: int = 0  # with DFT at the ML minimum, paired or not
    mean_rmsd: float | None = None  # Å
    mean_adsorbate_rmsd: float | None = None
    adwt: float | None = None
    afbt: float | None = None
    median_dft_fmax: float | None = None  # eV/Å
    median_steps: float | None = None
    median_dft_steps: float | None = None
    median_reference_dft_steps: float | None = None
    mean_energy_gained: float | None = None  # eV
    mean_ml_seconds: float | None = None
    median_ml_seconds: float | None = None
    mean_dft_seconds: float | None = None


class Group(Figures):
    """The structures with one adsorbate, or with one element in the slab."""

    name: str
    n_failed: int
    anomaly_free: Figures


class Outlier(BaseModel):
    """A pair that widens the interval of the mean."""

    id: str
    delta_e: float
    variance_share: float


class Summary(Figures):
    """The figures of all pairs, those of the anomaly-free ones, and what is in neither."""

    n_failed: int
    n_pending: int
    n_no_reference: int
    n_not_validated: int
    n_max_steps: int  # relaxations that ran out of steps; their pairs count all the same
    dft_convergence_rate: float | None
    device: str | None  # of the ML relaxations
    share_bounds: dict[str, tuple[float, float]]  # whatever the failed pairs would have given
    anomalies: dict[str, int]
    outliers: list[Outlier]
    anomaly_free: Figures
    breakdowns: dict[By, list[Group]] = {}


def summarise(
    comparisons: Sequence[Comparison] | Columns, by: Sequence[By] = BREAKDOWNS
) -> Summary:
    """All figures, with the breakdowns named in `by`."""
    every = comparisons if isinstance(comparisons, Columns) else Columns(comparisons)
    finished, statuses = every.with_status(*FINISHED), Counter(every.raw("status"))
    figures = _figures(every, _sample(every))
    # DFT is only tried once the relaxation has ended well.
    relaxed = every.has("relaxation_status", "converged", "max_steps")
    dft_failed = len(every.where(relaxed).with_status("failed"))
    tried = figures["n_validated"] + dft_failed
    anomalies = Counter(chain.from_iterable(finished.raw("anomalies")))
    return Summary(
        **figures,
        **{f"n_{s}": statuses[s] for s in ("failed", "pending", "no_reference", "not_validated")},
        n_max_steps=finished.has("relaxation_status", "max_steps").sum(),
        dft_convergence_rate=figures["n_validated"] / tried if tried else None,
        device=", ".join(sorted(set(finished.raw("device")) - {None})) or None,
        share_bounds=_share_bounds(figures, statuses, dft_failed),
        anomalies={name: anomalies[name] for name in ANOMALIES},
        outliers=_outliers(every),
        anomaly_free=_anomaly_free(every),
        breakdowns={kind: _groups(every, kind) for kind in by},
    )


def distribution(
    delta_e: np.ndarray, ml_validated: np.ndarray | None = None, ml_all: np.ndarray | None = None
) -> Distribution:
    """The arguments are those of `estimate_mean`."""
    found = Distribution(n=len(delta_e))
    if found.n:
        found.mean_delta_e, low, high = estimate_mean(delta_e, ml_validated, ml_all)
        found.control_variate = uses_control_variate(delta_e, ml_validated, ml_all)
        found.median_delta_e = float(np.median(delta_e))
        found.share_lower = float((delta_e < -MARGIN).mean())
        found.share_within = float((abs(delta_e) <= MARGIN).mean())
        found.share_above = float((delta_e > MARGIN).mean())
        found.share_within_or_lower = float((delta_e <= MARGIN).mean())
    if found.n > 1:
        found.ci_low, found.ci_high, found.rough = low, high, found.n < ROUGH_BELOW
        found.median_ci_low, found.median_ci_high = median_interval(delta_e)
    return found


def _pairs(chosen: Columns) -> Columns:
    """By ascending ΔE, so that not even rounding depends on the order that they came in."""
    pairs = chosen.with_status("compared")
    return pairs.where(pairs["delta_e"].argsort())


def _sample(chosen: Columns, with_model: bool = True) -> Sample:
    """The pairs' ΔE and, if they are a sample of more structures, the model's."""
    pairs = _pairs(chosen)
    if with_model and chosen.has("status", "not_validated").any():
        unfailed = chosen.where(~chosen.has("status", "failed"))
        return pairs["delta_e"], pairs["ml_delta_e"], np.sort(unfailed["ml_delta_e"])
    return pairs["delta_e"], None, None


def _figures(chosen: Columns, sample: Sample) -> dict[str, Any]:
    finished = chosen.with_status(*FINISHED)

    def over(field: str, statistic: Callable[[np.ndarray], Any]) -> float | None:
        return float(statistic(values)) if len(values := finished.known(field)) else None

    means = ("rmsd", "adsorbate_rmsd", "energy_gained", "ml_seconds", "dft_seconds")
    medians = ("dft_fmax", "steps", "dft_steps", "reference_dft_steps", "ml_seconds")
    return {
        **distribution(*sample).model_dump(),
        **{f"mean_{field}": over(field, np.mean) for field in means},
        **{f"median_{field}": over(field, np.median) for field in medians},
        "n_validated": len(finished.with_status(*VALIDATED)),
        "adwt": over("mean_distance", adwt),
        "afbt": over("dft_fmax", afbt),
    }


def _anomaly_free(every: Columns) -> Figures:
    clean = every.where(~every.is_anomalous)
    # A continuation can change the flags, and then the validated are no fair sample of the rest.
    return Figures(**_figures(clean, _sample(clean, not every.known("dft_steps").size)))


def _share_bounds(
    figures: dict[str, Any], statuses: Counter, dft_failed: int
) -> dict[str, tuple[float, float]]:
    """Relaxations fail among all structures, and DFT only among those that were sampled."""
    if not (n := figures["n"]):
        return {}
    relaxed = n + dft_failed + statuses["not_validated"]
    kept = relaxed / (relaxed + statuses["failed"] - dft_failed) * n / (n + dft_failed)
    least = {name: figures[f"share_{name}"] * kept for name in SHARES}
    return {name: (share, share + (1 - kept)) for name, share in least.items()}


def _outliers(every: Columns) -> list[Outlier]:
    ids, sample = _pairs(every).raw("id"), _sample(every)
    return [
        Outlier(id=ids[index], delta_e=sample[0][index], variance_share=share)
        for index, share in outliers(*sample)
    ]


def _groups(every: Columns, by: By) -> list[Group]:
    indices = defaultdict(list)
    ended = every.where(~every.has("status", "pending"))
    for index, own in enumerate(ended.raw("elements" if by == "element" else by)):
        for name in own if by == "element" else [own or "none"]:
            indices[name].append(index)
    return [_group(name, ended.where(indices[name])) for name in sorted(indices)]


def _group(name: str, chosen: Columns) -> Group:
    return Group(
        **_figures(chosen, _sample(chosen)),
        name=name,
        n_failed=len(chosen.with_status("failed")),
        anomaly_free=_anomaly_free(chosen),
    )
