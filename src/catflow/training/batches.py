"""Dynamic batches: as many examples as fit one shape."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count

import numpy as np

from catflow.potentials.batch import Shape, stack
from catflow.training.objectives import Example


def groups(examples: Iterable[Example], shape: Shape) -> Iterator[list[Example]]:
    """Consecutive examples, cut wherever the next would not fit."""
    group: list[Example] = []
    atoms = 0
    for example in examples:
        if len(group) == shape.slots or atoms + example.structure.size > shape.nodes:
            yield group
            group, atoms = [], 0
        group.append(example)
        atoms += example.structure.size
    if group:
        yield group


def shuffled_forever(examples: Sequence[Example], seed: int) -> Iterator[Example]:
    """Epoch after epoch, each in its own order."""
    for epoch in count():
        for index in np.random.default_rng([seed, epoch]).permutation(len(examples)):
            yield examples[index]


def collate(group: Sequence[Example], shape: Shape) -> Example:
    """One padded batch."""
    forces = np.zeros((shape.slots, shape.width, 3), np.float32)
    energy = np.zeros(shape.slots, np.float32)
    for slot, example in enumerate(group):
        forces[slot, : len(example.forces)] = example.forces
        energy[slot] = example.energy
    return Example(stack([example.structure for example in group], shape), forces, energy)
