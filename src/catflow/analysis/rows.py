"""A campaign as tables see it, and what has to be said of it in words."""

from pathlib import PurePath
from typing import NamedTuple

from catflow.analysis.formats import Record
from catflow.analysis.published import FIELDS, REMARKS, SOURCE, published
from catflow.analysis.statistics import MARGIN, SHARES, Figures, Summary
from catflow.structures.anomalies import ANOMALIES

OUTLIERS_NAMED = 5


class Row(NamedTuple):
    """One campaign."""

    campaign: str
    dft: str  # the preset
    summary: Summary
    dataset: str = ""  # a name or a path
    paper: str | None = None  # the published experiment that it repeats
    precision: float | None = None  # eV: the half-width that was asked for

    @property
    def split(self) -> str:
        """The data set's name."""
        return PurePath(self.dataset).name

    @property
    def published(self) -> Figures | None:
        """The figures to show beside ours."""
        return published(self.paper, self.dataset)


def flat(figures: Record) -> Record:
    """The figures, with the anomaly-free ones under a prefix."""
    clean = figures.pop("anomaly_free")
    return figures | {f"anomaly_free_{name}": value for name, value in clean.items()}


def record(row: Row) -> Record:
    """Everything but the breakdowns, under keys that are the same for every campaign."""
    summary, theirs = row.summary, row.published
    nested = {"breakdowns", "share_bounds", "anomalies", "outliers"}
    found = {"campaign": row.campaign, "split": row.split, "dft": row.dft}
    figures = flat(summary.model_dump(exclude=nested))
    for name in SHARES:
        bounds = summary.share_bounds.get(name, (None, None))
        figures[f"share_{name}_min"], figures[f"share_{name}_max"] = bounds
    figures |= {f"n_{name}": summary.anomalies[name] for name in ANOMALIES}
    figures["precision"] = row.precision
    figures |= {f"published_{name}": getattr(theirs, name, None) for name in FIELDS}
    return found | figures


def verdict(row: Row) -> str:
    """The campaign's answer, in a sentence or two."""
    s = row.summary
    if s.n:
        share = f"{s.share_within_or_lower:.0%} of {s.n:,} {'pairs' if s.n > 1 else 'pair'}"
        return f"{share} are within {MARGIN} eV of the reference, or lower. {_on_average(s)}"
    if not s.n_validated:
        pace = f" A relaxation took {s.mean_ml_seconds or 0:.3g} s on average, on {s.device}."
        return f"No structure has been validated by DFT.{pace if s.device else ''}"
    forces = (
        f"The largest DFT force at the ML minimum has a median of {s.median_dft_fmax:.2f} eV/Å."
    )
    if s.mean_energy_gained is None:
        return f"There are no references. {forces}"
    return f"DFT went down by another {s.mean_energy_gained:.3f} eV on average. {forces}"


def notes(row: Row) -> list[str]:
    """What the figures leave out, and what they rest on."""
    s = row.summary
    counts = {
        "not finished yet": s.n_pending,
        "without a reference, so not in ΔE or RMSD": s.n_no_reference,
        "stopped at the step limit, and counted": s.n_max_steps,
    }
    found = [f"{count} {what}." for what, count in counts.items() if count]
    if s.n_failed and s.n:
        low, high = s.share_bounds["within_or_lower"]
        found.append(
            f"with the {s.n_failed} failed, the share ≤ +{MARGIN} eV could be "
            f"anywhere from {low:.1%} to {high:.1%}."
        )
    found += _sampling(row)
    if row.published:
        remark = REMARKS.get(row.paper or "")
        found.append(f"published by {SOURCE}, for its own model{f'; {remark}' if remark else ''}.")
    return found


def _on_average(s: Summary) -> str:
    if not s.estimate:
        return "One pair gives no interval."
    if s.estimate.low <= 0 <= s.estimate.high:
        return "The mean difference in energy is not significant."
    side = "lower" if s.estimate.high < 0 else "higher"
    doubt = ", though so few pairs give only a rough interval" if s.rough else ""
    return f"On average, the predicted structures are {side} in energy{doubt}."


def _sampling(row: Row) -> list[str]:
    s, found = row.summary, []
    if s.n_not_validated and not s.n:
        found.append(f"{s.n_not_validated} had no DFT.")
    elif s.n_not_validated:
        use = "is the mean's control variate" if s.control_variate else "did not help the mean"
        found.append(f"{s.n_not_validated} had no DFT; the model's ΔE {use}.")
    if row.precision and s.estimate:
        reached = s.estimate.half_width
        outcome = "meets" if reached <= row.precision else "falls short of"
        found.append(f"±{reached:.3f} eV {outcome} the precision of ±{row.precision:g} eV.")
    if row.precision and s.outliers:
        named = ", ".join(
            f"{o.id} ({o.delta_e:+.2f} eV, {o.variance_share:.0%} of the variance)"
            for o in s.outliers[:OUTLIERS_NAMED]
        )
        more = ", and others" if len(s.outliers) > OUTLIERS_NAMED else ""
        found.append(f"these widen the interval: {named}{more}.")
    return found
