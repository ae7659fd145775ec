"""Few compiled shapes, each compiled once per machine."""

import math

import jax

from catflow.core.paths import cache_dir


def enable_compilation_cache() -> None:
    """Keep compiled code in the user cache, unless the program has chosen a place already."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "xla"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)


def padded_size(size: int, smallest: int, per_doubling: int = 1) -> int:
    """Round `size` up to one of `per_doubling` evenly spaced sizes between powers of two."""
    size = max(size, smallest)
    step = max(1, 2 ** math.floor(math.log2(size)) // per_doubling)
    return math.ceil(size / step) * step
