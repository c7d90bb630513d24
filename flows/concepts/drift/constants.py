"""Columns that the reader ignored in training for being constant, and that may start to vary."""

from collections import Counter

import polars as pl
import pyarrow as pa

from ....warehouse.concepts.saved import SavedConcept
from .rules import Drift, of_constant

_MOST_COUNTED = 1000


class Constants:
    """A concept does not hold their values, so the file's commonest one stands in."""

    def __init__(self, saved: SavedConcept) -> None:
        assert saved.reading is not None
        columns = saved.reading.columns
        self._names = {c.name for c in columns if (c.kind, c.reason) == ("ignored", "constant")}
        self._training_rows = saved.concept.rows_seen
        self._counts: dict[str, Counter[str]] = {}
        self._present: Counter[str] = Counter()

    def add(self, cells: pa.Table) -> None:
        for name in filter(self._names.__contains__, cells.column_names):
            values = pl.Series("value", cells[name]).drop_nulls()
            if values.dtype == pl.String:
                found = values.value_counts(sort=True).head(_MOST_COUNTED)
                counts = self._counts.get(name, Counter()) + Counter(dict(found.rows()))
                self._counts[name] = Counter(dict(counts.most_common(_MOST_COUNTED)))
                self._present[name] += len(values)

    def drift(self, rows: int) -> list[Drift]:
        return [
            of_constant(
                name, self._training_rows, rows, self._present[name], max(c.values(), default=0)
            )
            for name, c in self._counts.items()
        ]
