"""Where in the space of DM21's features a density lies (Zhao, Gould and Vuckovic, equation 2)."""

from functools import partial
from itertools import combinations

import numpy as np

# Made unitless by the Wigner-Seitz radius, each with the range of its log10.
AXES = {
    "rs⁴ |∇ρ|": (-1.5, 1.5),
    "rs⁵ τ": (-1.5, 2.0),
    "rs⁴ |ex|": (-1.5, 0.5),
    "rs⁴ |ex(ω)|": (-2.0, 0.5),
}
PAIRS = list(combinations(AXES, 2))
BINS = 48
DENSITIES = 1e-10, 0.24  # above the last, rs < 1: the paper leaves the nuclear regions out


def heat_maps(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The share of ∫ρ^(4/3) in each bin, for each of the `PAIRS`: (pair, bin, bin)."""
    density = features[0] + features[1]
    kept = (density > DENSITIES[0]) & (density < DENSITIES[1])
    density, (sigma, _, _, *rest) = density[kept], features[2:, kept]
    radius = np.cbrt(3 / (4 * np.pi * density))
    sizes = np.sqrt(sigma), radius * (rest[0] + rest[1]), rest[2] + rest[4], rest[3] + rest[5]
    logarithms = dict(zip(AXES, np.log10(radius**4 * np.abs(sizes) + 1e-30), strict=True))
    shares = weights[kept] * density ** (4 / 3)
    shares /= shares.sum()
    histogram = partial(np.histogram2d, bins=BINS, weights=shares)
    maps = [histogram(logarithms[x], logarithms[y], range=[AXES[x], AXES[y]]) for x, y in PAIRS]
    return np.array([counts for counts, *_ in maps])
