"""The rows that an update learns, in bounded batches: in their order, or shuffled through disk."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ibl_core.learners.base import shuffled_order

from ....warehouse.concepts.history import Recognised
from ....warehouse.datasets import as_columns, reordering
from ....warehouse.reading.decisions import ROW_ID, Column

_ROWS_TO_SEEM_SORTED = 10


@dataclass(frozen=True)
class NewRows:
    """Batches have `columns`, the last of which is the target, and the concept's IDs."""

    parts: list[Recognised]
    columns: list[Column]

    def survey(self) -> tuple[int, bool]:
        """The number of labelled rows, and whether they come class by class."""
        rows = runs = 0
        classes: set[str] = set()
        last = None
        for batch in self._batches(self.columns[-1:]):
            labels = pc.run_end_encode(batch.column(0).combine_chunks()).values
            rows += len(batch)
            runs += len(labels) - (labels[0].as_py() == last)
            last = labels[-1].as_py()
            classes.update(labels.unique().to_pylist())
        return rows, 1 < runs == len(classes) <= rows / _ROWS_TO_SEEM_SORTED

    def in_order(self) -> Iterator[pa.Table]:
        return self._batches(self.columns)

    def shuffled(self, rows: int, seed: int, scratch: Path) -> Iterator[pa.Table]:
        """All `rows` of them, in the order that `fit` gives them under this seed."""
        batches = (batch for table in self.in_order() for batch in table.to_batches())
        size = reordering.batch_rows(rows, sum(c.length or 1 for c in self.columns))
        return reordering.reordered(batches, rows, shuffled_order(rows, seed), size, scratch)

    def _batches(self, columns: list[Column]) -> Iterator[pa.Table]:
        names = [*(column.name for column in columns), ROW_ID]
        for part in self.parts:
            ids = part.ids[part.is_new]
            for batch in as_columns.batches(part.dataset, columns, np.flatnonzero(part.is_new)):
                own, ids = ids[: len(batch)], ids[len(batch) :]
                rows = batch.with_columns(id=own).drop_nulls(batch.columns[-1])
                if len(rows):
                    yield rows.to_arrow().rename_columns(names)
