"""The k-point mesh, for either code."""

import numpy as np


def kpoint_mesh(
    cell: np.ndarray, vacuum_axes: list[int], length: float, rule: str
) -> tuple[int, ...]:
    """OC20's rule takes each vector's infinity norm, so it depends on how the cell is turned."""
    sizes, periodic = np.abs(cell).max(axis=1), np.setdiff1d(range(3), vacuum_axes)
    if rule == "reciprocal":
        sizes[periodic] = 1 / np.linalg.norm(np.linalg.pinv(cell[periodic]), axis=0)
    counts = [max(1, round(length / size)) for size in sizes]
    return tuple(1 if axis in vacuum_axes else count for axis, count in enumerate(counts))
