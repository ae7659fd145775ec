"""Two campaigns on the same structures, compared pair by pair."""

from collections.abc import Mapping, Sequence

import numpy as np

from catflow.analysis.comparison import Comparison
from catflow.analysis.statistics import VALIDATED, Distribution, distribution


class Paired(Distribution):
    """A campaign's DFT energies less the baseline's, over the structures that both validated."""

    n_unmatched: int  # validated by only one of the two, or in a way that cannot be compared
    n_unlike: int  # of the n, those whose DFT settings differ, so that their ΔE were subtracted
    anomaly_free: Distribution  # in both


def compare_campaigns(baseline: Sequence[Comparison], other: Sequence[Comparison]) -> Paired:
    """Structures match if they have the same id and the same initial geometry."""
    first, second = (
        {(c.id, c.start_hash): c for c in comparisons if c.status in VALIDATED}
        for comparisons in (baseline, other)
    )
    shared = [(first[key], second[key]) for key in second if key in first]
    matched = [(a, b, change) for a, b in shared if (change := _change(a, b)) is not None]
    changes = np.array([change for _, _, change in matched])
    is_clean = np.array([not (a.anomalies or b.anomalies) for a, b, _ in matched], bool)
    return Paired(
        **distribution(changes).model_dump(),
        n_unmatched=len(first) + len(second) - len(shared) - len(matched),
        n_unlike=sum(a.hamiltonian != b.hamiltonian for a, b, _ in matched),
        anomaly_free=distribution(changes[is_clean]),
    )


def against_the_first(
    campaigns: Mapping[str, Sequence[Comparison]],
) -> tuple[str, dict[str, Paired]]:
    """The first campaign's name, and each other campaign compared with it."""
    first, *others = campaigns
    return first, {name: compare_campaigns(campaigns[first], campaigns[name]) for name in others}


def _change(a: Comparison, b: Comparison) -> float | None:
    """Total energies are only subtracted if they are alike."""
    is_alike = a.hamiltonian == b.hamiltonian
    before, after = (a.dft_energy, b.dft_energy) if is_alike else (a.delta_e, b.delta_e)
    return None if before is None or after is None else after - before
