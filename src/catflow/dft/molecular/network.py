"""DM21's network (Kirkpatrick et al., Science 374, 1385): from features to an energy density.

The features of a point are ρα, ρβ, |∇ρ|², |∇ρα|², |∇ρβ|², τα, τβ and the local exchange
eα(0), eα(ω), eβ(0), eβ(ω). The network gives three factors, by which it mixes LDA exchange, the
local exchange and its long-range part.
"""

from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from catflow.datasets.molecular.sources import WEIGHTS, published
from catflow.potentials.compilation import enable_compilation_cache

FEATURES, WIDTH, BLOCKS, FACTORS = 11, 256, 6, 3
RHO, SIGMA, TAU, EXCHANGE = slice(0, 2), slice(2, 5), slice(5, 7), slice(7, 11)
# LDA exchange, with both numbers as the original has them. Its 4/3 in float32 moves Cu by 5e-6 Eh.
LDA, POWER = (float(np.float32(x)) for x in (-1.5 * (3 / (4 * np.pi)) ** (1 / 3), 4 / 3))
OFFSET = 1e-4 + 1e-9  # added to a feature's size before its logarithm
POINTS = 256  # in one call, so that the activations stay in the processor's cache
RESOLUTION = 2.0**-14  # of the logarithms: points that differ by less are evaluated together

Layer = tuple[jax.Array, ...]


class Weights(NamedTuple):
    """In the order of the published files."""

    blocks: tuple[Layer, ...]  # the layer norm's offset and scale, a bias and a matrix
    output: Layer
    input: Layer


def parse_weights(values: np.ndarray) -> Weights:
    """The weights in the flat array of a checkpoint."""
    shapes = [(WIDTH,), (WIDTH,), (WIDTH,), (WIDTH, WIDTH)] * BLOCKS
    shapes += [(FACTORS,), (WIDTH, FACTORS), (WIDTH,), (FEATURES, WIDTH)]
    parts = np.split(values, np.cumsum([np.prod(shape) for shape in shapes])[:-1])
    arrays = tuple(jnp.asarray(p.reshape(s), "f4") for p, s in zip(parts, shapes, strict=True))
    blocks = tuple(arrays[start : start + 4] for start in range(0, 4 * BLOCKS, 4))
    return Weights(blocks, arrays[-4:-2], arrays[-2:])


@cache
def load_weights(variant: str) -> Weights:
    """The published weights of a variant."""
    return parse_weights(np.frombuffer(published(WEIGHTS.format(variant)), "<f4"))


def energy_density(weights: Weights, features: np.ndarray) -> np.ndarray:
    """e_xc (n,) for features (11, n)."""
    terms = _terms(features)
    return (_evaluate(weights, features, terms, _factors) * terms).sum(axis=0)


def energy_density_and_slopes(
    weights: Weights, features: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """e_xc (n,), and its derivatives (11, n) by the features."""
    terms = _terms(features)
    factors, slopes = np.split(_evaluate(weights, features, terms, _with_slopes), [FACTORS])
    slopes *= np.sign(features) / (np.abs(features) + OFFSET)
    slopes[RHO] += factors[0] * (POWER * LDA) * features[RHO] ** (POWER - 1)
    slopes[EXCHANGE] += factors[[1, 2, 1, 2]]
    return (factors * terms).sum(axis=0), slopes


def _terms(features: np.ndarray) -> np.ndarray:
    rho, exchange = features[RHO], features[EXCHANGE]
    return np.vstack([LDA * (rho**POWER).sum(axis=0), exchange[:2] + exchange[2:]])


def _evaluate(
    weights: Weights, features: np.ndarray, terms: np.ndarray, function: jax.stages.Wrapped
) -> np.ndarray:
    """Points that symmetry makes equal, and the empty ones far out, cost only one evaluation.

    A group is evaluated at its mean, so that the errors of its points cancel to first order.
    """
    enable_compilation_cache()
    logarithms = np.log(np.abs(features) + OFFSET)
    scramble = np.random.default_rng(0).integers(2**63, size=FEATURES)
    hashes = scramble @ np.rint(logarithms / RESOLUTION).astype(np.int64)
    _, group, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
    means = [np.bincount(group, row) / sizes for row in (*logarithms, *terms)]
    rows = np.pad(np.array(means, "f4").T, [(0, -len(sizes) % POINTS), (0, 0)])
    outputs = [function(weights, chunk) for chunk in rows.reshape(-1, POINTS, rows.shape[1])]
    return np.concatenate(outputs).T.astype(float)[:, group]


@jax.jit
def _factors(weights: Weights, rows: jax.Array) -> jax.Array:
    def linear(h: jax.Array, bias: jax.Array, matrix: jax.Array) -> jax.Array:
        return jnp.dot(h, matrix, precision="highest") + bias  # a GPU would round to 10 bits

    h = jnp.tanh(linear(rows[:, :FEATURES], *weights.input))
    for offset, scale, *layer in weights.blocks:
        h += linear(h, *layer)
        # A layer norm and an ELU. With those of `jax.nn`, the network takes 1.7 times as long.
        h -= h.mean(axis=1, keepdims=True)
        h = h * jax.lax.rsqrt((h * h).mean(axis=1, keepdims=True) + 1e-5) * scale + offset
        h = jnp.where(h > 0, h, jnp.exp(jnp.minimum(h, 0)) - 1)
    return 2 * jax.nn.sigmoid(linear(h, *weights.output) / 2)


@jax.jit
def _with_slopes(weights: Weights, rows: jax.Array) -> jax.Array:
    """The factors, and what their change with each logarithm does to e_xc."""
    factors, backward = jax.vjp(lambda x: _factors(weights, x), rows[:, :FEATURES])
    return jnp.hstack([factors, *backward(rows[:, FEATURES:])])
