"""Structures as fixed-shape arrays, in the frame that networks see."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from catflow.potentials.compilation import padded_size
from catflow.structures.geometry import plane_spacings, reduced_cell
from catflow.structures.surface import standard_rotation
from catflow.structures.system import System

Array = Any  # NumPy on the host, JAX inside compiled code


class Batch(NamedTuple):
    """One structure in each slot. Without the slot axis, a single structure."""

    size: Array  # (slots,) atoms in the slot; 0 if it is empty
    numbers: Array  # (slots, width)
    tags: Array  # (slots, width)
    free: Array  # (slots, width); False for padding
    positions: Array  # (slots, width, 3)
    cell: Array  # (slots, 3, 3), reduced
    inverse_cell: Array  # (slots, 3, 3)
    pbc: Array  # (slots, 3)
    reach: Array  # (slots, 3) images to search on each side of the minimum image


class Shape(NamedTuple):
    """The sizes that a compiled function is specific to."""

    slots: int  # structures at once
    width: int  # atoms in the largest structure
    nodes: int  # atoms of all structures together; the network's cost goes with this alone
    candidates: int  # atoms times images in the structure that has most


def prepare(system: System, cutoff: float) -> tuple[Batch, np.ndarray]:
    """A system in the standard frame, and the rotation (3, 3) that took it there."""
    rotation = standard_rotation(system)
    cell = reduced_cell(system.cell, system.pbc) @ rotation
    inverse = np.linalg.inv(cell)
    # Measured from the first atom and wrapped in float64, so that float32 loses nothing to
    # where the structure happens to lie.
    positions = (system.positions - system.positions[0]) @ rotation
    positions -= (np.round(positions @ inverse) * system.pbc) @ cell
    return Batch(
        size=np.int32(len(system)),
        numbers=system.numbers.astype(np.int32),
        tags=system.tags.astype(np.int32),
        free=~system.fixed,
        positions=positions.astype(np.float32),
        cell=cell.astype(np.float32),
        inverse_cell=inverse.astype(np.float32),
        pbc=system.pbc,
        reach=image_reach(cell, system.pbc, cutoff),
    ), rotation


def image_reach(cell: np.ndarray, pbc: np.ndarray, cutoff: float) -> np.ndarray:
    """How many images (3,) on each side of the minimum image can lie within the cutoff."""
    return (np.floor(cutoff / plane_spacings(cell) + 0.5) * pbc).astype(np.int32)


def shape_for(structures: Sequence[Batch], nodes: int) -> Shape:
    """A shape that holds about `nodes` atoms of these structures at once, and any one of them."""
    sizes = [int(structure.size) for structure in structures]
    shape = shape_holding(sizes, [structure.reach for structure in structures], nodes)
    # An optimiser works on every slot, so one tiny structure must not multiply them.
    typical = padded_size(math.ceil(shape.nodes / np.mean(sizes)), smallest=1)
    return shape._replace(slots=min(shape.slots, typical))


def shape_holding(sizes: Sequence[int], reaches: Sequence[np.ndarray], nodes: int) -> Shape:
    """The same, from each structure's number of atoms and `image_reach`."""
    nodes = padded_size(max(min(sum(sizes), nodes), *sizes), smallest=16, per_doubling=2)
    candidates = int((np.array(sizes) * np.prod(2 * np.array(reaches) + 1, axis=1)).max())
    return Shape(
        slots=padded_size(min(len(sizes), nodes // min(sizes)), smallest=1),
        width=min(nodes, padded_size(max(sizes), smallest=16)),
        nodes=nodes,
        candidates=padded_size(candidates, smallest=256),
    )


def stack(structures: Sequence[Batch], shape: Shape) -> Batch:
    """A batch with these structures in its first slots."""
    per_atom = (shape.slots, shape.width)
    batch = Batch(
        size=np.zeros(shape.slots, np.int32),
        numbers=np.zeros(per_atom, np.int32),
        tags=np.zeros(per_atom, np.int32),
        free=np.zeros(per_atom, bool),
        positions=np.zeros((*per_atom, 3), np.float32),
        cell=np.zeros((shape.slots, 3, 3), np.float32),
        inverse_cell=np.zeros((shape.slots, 3, 3), np.float32),
        pbc=np.zeros((shape.slots, 3), bool),
        reach=np.zeros((shape.slots, 3), np.int32),
    )
    for slot, structure in enumerate(structures):
        put(batch, slot, structure)
    return batch


def put(batch: Batch, slot: int, structure: Batch) -> None:
    """Overwrite one slot of a batch on the host."""
    batch.size[slot] = structure.size
    for array, value in zip(batch[1:], structure[1:], strict=True):
        array[slot] = 0
        array[slot, : len(value)] = value
