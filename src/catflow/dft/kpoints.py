"""The k-point mesh, for either code."""

import numpy as np

from catflow.structures.geometry import plane_spacings


def kpoint_mesh(
    cell: np.ndarray, vacuum_axes: list[int], length: float, rule: str
) -> tuple[int, ...]:
    """OC20's rule takes each vector's infinity norm, so it depends on how the cell is turned."""
    sizes = np.abs(cell).max(axis=1) if rule == "oc20" else plane_spacings(cell)
    counts = [max(1, round(length / size)) for size in sizes]
    return tuple(1 if axis in vacuum_axes else count for axis, count in enumerate(counts))
