"""The k-point mesh, for either code."""

import numpy as np


def kpoint_mesh(cell: np.ndarray, vacuum_axes: list[int], length: float) -> tuple[int, ...]:
    """OC20's formula, which takes the infinity norm of each lattice vector."""
    counts = [max(1, round(length / np.abs(vector).max())) for vector in cell]
    return tuple(1 if axis in vacuum_axes else count for axis, count in enumerate(counts))
