"""Dynamic batches, drawn in an order that can be taken up again anywhere."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from hashlib import blake2b
from itertools import count
from typing import Protocol, TypeVar

import numpy as np

from catflow.potentials.batch import Shape, stack
from catflow.structures.system import System
from catflow.training.corpus import Corpus
from catflow.training.objectives import Example

T_co = TypeVar("T_co", covariant=True)


class Items(Protocol[T_co]):
    """Structures or examples, by their number."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> T_co: ...


def shuffled(index: int, size: int, key: tuple[int, ...]) -> int:
    """Place `index` of a random order of `size` items, without building that order.

    It is a Feistel permutation of the next power of four, repeated until it lands in range.
    """
    bits = ((size - 1).bit_length() + 1) // 2
    while True:
        left, right = divmod(index, 1 << bits)
        for turn in range(4):
            left, right = right, left ^ _noise(key, turn, right) % (1 << bits)
        index = left << bits | right
        if index < size:
            return index


@lru_cache(maxsize=2**14)  # an epoch asks for each about as often as the root of its size
def _noise(*seed: object) -> int:
    return int.from_bytes(blake2b(repr(seed).encode(), digest_size=8).digest())


def drawn(
    training: Items[T_co], replay: Items[T_co], replay_share: float, seed: int, draw: int
) -> T_co:
    """Number `draw` of the endless run of structures, in which each epoch has its own order."""
    share = replay_share if len(replay) else 0.0
    replayed = int(draw * share)
    corpus, place = training, draw - replayed
    if int((draw + 1) * share) > replayed:
        corpus, place = replay, replayed
    epoch, index = divmod(place, len(corpus))
    return corpus[shuffled(index, len(corpus), (seed, epoch))]


def sample(corpus: Corpus, size: int) -> Iterator[System]:
    """Up to `size` structures, the same each time."""
    return (corpus[shuffled(i, len(corpus), ())] for i in range(min(size, len(corpus))))


def lane(
    example: Callable[[int], Example], shape: Shape, number: int, lanes: int, used: int
) -> Iterator[tuple[Example, int]]:
    """Batches for one of `lanes` places in a step, each with the examples used up to its end.

    Lanes share no draw and no state, so a host reads only those of its own devices.
    """
    # Lanes trade places, or one of them could get every replayed structure.
    draws = (turn * lanes + (number + turn) % lanes for turn in count(used))
    for group in groups(map(example, draws), shape):
        used += len(group)
        yield collate(group, shape), used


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


def collate(group: Sequence[Example], shape: Shape) -> Example:
    """One padded batch."""
    forces = np.zeros((shape.slots, shape.width, 3), np.float32)
    energy = np.zeros(shape.slots, np.float32)
    for slot, example in enumerate(group):
        forces[slot, : len(example.forces)] = example.forces
        energy[slot] = example.energy
    return Example(stack([example.structure for example in group], shape), forces, energy)
