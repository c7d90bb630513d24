"""The rows that an update learns, in bounded batches: in their order, or shuffled through disk."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ibl_core.learners.base import shuffled_order

from ....warehouse.concepts.history import Recognised
from ....warehouse.datasets import reordering
from ....warehouse.reading.decisions import ROW_ID

_ROWS_TO_SEEM_SORTED = 10


@dataclass(frozen=True)
class NewRows:
    """Batches have `columns`, the last of which is the target, and the concept's IDs."""

    parts: list[Recognised]
    columns: list[str]

    @property
    def batch_rows(self) -> int:
        return reordering.batch_rows(0, len(self.columns))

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
        size = reordering.batch_rows(rows, len(self.columns))
        return reordering.reordered(batches, rows, shuffled_order(rows, seed), size, scratch)

    def _batches(self, columns: list[str]) -> Iterator[pa.Table]:
        for part in self.parts:
            with pq.ParquetFile(part.dataset.parquet, pre_buffer=False) as file:
                start = 0
                for group in range(file.num_row_groups):
                    end = start + file.metadata.row_group(group).num_rows
                    if part.is_new[start:end].any():
                        for batch in file.iter_batches(self.batch_rows, [group]):
                            if len(rows := _new_of(batch, part, columns)):
                                yield rows
                    start = end


def _new_of(batch: pa.RecordBatch, part: Recognised, columns: list[str]) -> pa.Table:
    row_ids = batch[ROW_ID].to_numpy()
    table = pa.table({name: _widest(batch[name]) for name in columns} | {ROW_ID: part.ids[row_ids]})
    return table.filter(pc.and_(part.is_new[row_ids], batch[columns[-1]].is_valid()))


def _widest(column: pa.Array) -> pa.Array:
    """So that the batches of all files have one schema."""
    if pa.types.is_integer(column.type):
        return column.cast(pa.float64(), safe=False)
    return column.cast(pa.timestamp("us")) if pa.types.is_date(column.type) else column
