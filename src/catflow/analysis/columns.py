"""Comparisons as arrays, so that a hundred thousand of them are quick to slice."""

from collections.abc import Sequence
from functools import cached_property
from operator import attrgetter

import numpy as np

from catflow.analysis.comparison import Comparison


class Columns:
    """A selection of comparisons. Each field is read once, for all selections together."""

    def __init__(self, comparisons: Sequence[Comparison]) -> None:
        self._all = comparisons
        self._read: dict[str, np.ndarray] = {}
        self._indices = np.arange(len(comparisons))

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, field: str) -> np.ndarray:
        """A numeric field, with NaN for None."""
        return self._column(field, float)

    def known(self, field: str) -> np.ndarray:
        """A numeric field's values where it has any, in ascending order."""
        values = self[field]
        return np.sort(values[~np.isnan(values)])

    def has(self, field: str, *values: object) -> np.ndarray:
        """A mask of the comparisons whose text field is one of `values`."""
        column = self._column(field, object)
        return np.logical_or.reduce([column == value for value in values])

    def where(self, which: np.ndarray | list[int]) -> "Columns":
        """The selection of a mask, or of indices."""
        selection = Columns(())
        selection._all, selection._read = self._all, self._read
        selection._indices = self._indices[which]
        return selection

    def with_status(self, *statuses: str) -> "Columns":
        """The selection of those that have one of the statuses."""
        return self.where(self.has("status", *statuses))

    @cached_property
    def items(self) -> list[Comparison]:
        """The comparisons themselves."""
        return [self._all[index] for index in self._indices.tolist()]

    def _column(self, field: str, dtype: type) -> np.ndarray:
        if field not in self._read:
            self._read[field] = np.array(list(map(attrgetter(field), self._all)), dtype)
        return self._read[field][self._indices]
