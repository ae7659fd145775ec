"""Comparisons as arrays, so that a hundred thousand of them are quick to slice."""

from collections.abc import Callable, Sequence
from copy import copy
from itertools import chain
from operator import attrgetter

import numpy as np

from catflow.analysis.comparison import Comparison

FIELDS = tuple(Comparison.model_fields)


class Columns:
    """A selection of comparisons. Each array is made once, for all selections together."""

    def __init__(self, comparisons: Sequence[Comparison]) -> None:
        values = chain.from_iterable(map(attrgetter(*FIELDS), comparisons))
        table = np.fromiter(values, object, len(comparisons) * len(FIELDS))
        self._raw = dict(zip(FIELDS, table.reshape(-1, len(FIELDS)).T, strict=True))
        self._made: dict[tuple[str, ...], np.ndarray] = {}
        self._comparisons, self._indices = comparisons, np.arange(len(comparisons))

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, field: str) -> np.ndarray:
        """A numeric field, with NaN for None."""
        return self._once((field,), lambda: self._raw[field].astype(float))

    def raw(self, field: str) -> np.ndarray:
        """Any field, as objects."""
        return self._raw[field][self._indices]

    def known(self, field: str) -> np.ndarray:
        """A numeric field's values where it has any, in ascending order."""
        values = self[field]
        return np.sort(values[~np.isnan(values)])

    def has(self, field: str, *values: str) -> np.ndarray:
        """A mask of the comparisons whose text field is one of `values`."""
        return self._once((field, *values), lambda: np.isin(self._raw[field], values))

    @property
    def is_anomalous(self) -> np.ndarray:
        """A mask of those that have any anomaly."""
        return self._once(("anomalies",), lambda: self._raw["anomalies"].astype(bool))

    def where(self, which: np.ndarray | list[int]) -> "Columns":
        """The selection of a mask, or of indices."""
        selection = copy(self)
        selection._indices = self._indices[which]
        return selection

    def with_status(self, *statuses: str) -> "Columns":
        """The selection of those that have one of the statuses."""
        return self.where(self.has("status", *statuses))

    def comparisons(self) -> list[Comparison]:
        """The selected comparisons themselves."""
        return [self._comparisons[index] for index in self._indices.tolist()]

    def _once(self, key: tuple[str, ...], make: Callable[[], np.ndarray]) -> np.ndarray:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key][self._indices]
