"""Comparisons as arrays, so that a hundred thousand of them are quick to slice."""

from collections.abc import Callable, Iterable
from copy import copy
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from catflow.analysis.comparison import Comparison

FIELDS = tuple(Comparison.model_fields)


class Columns:
    """A selection of comparisons. Each array is made once, for all selections together."""

    def __init__(self, comparisons: Iterable[Comparison | dict[str, Any]]) -> None:
        """They may be given as they are stored, which spares making each of them."""
        records = (c if isinstance(c, dict) else vars(c) for c in comparisons)
        values = np.fromiter(chain.from_iterable(map(itemgetter(*FIELDS), records)), object)
        table = values.reshape(-1, len(FIELDS))
        self._raw = dict(zip(FIELDS, table.T, strict=True))
        self._made: dict[tuple[str, ...], np.ndarray] = {}
        self._indices = np.arange(len(table))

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
        return [Comparison(**{f: own[i] for f, own in self._raw.items()}) for i in self._indices]

    def _once(self, key: tuple[str, ...], make: Callable[[], np.ndarray]) -> np.ndarray:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key][self._indices]
