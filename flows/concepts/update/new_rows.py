"""The rows that an update learns, in bounded batches: by their IDs, or shuffled through disk."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from ibl_core.arrays import Ints

from ....warehouse.concepts.history import RowIndex
from ....warehouse.datasets import as_columns, reordering
from ....warehouse.reading.decisions import ROW_ID, Column

_ROWS_TO_SEEM_SORTED = 10


def come_class_by_class(index: RowIndex, ids: Ints) -> bool:
    labels = index.rows["label"][ids]
    runs = 1 + int((labels[1:] != labels[:-1]).sum())
    return 1 < runs == len(np.unique(labels)) <= len(ids) / _ROWS_TO_SEEM_SORTED


def batches(
    index: RowIndex, ids: Ints, columns: list[Column], shuffle: Ints | None, scratch: Path
) -> Iterator[pa.Table]:
    """The `columns` and the IDs. `shuffle` has positions among the ascending `ids`."""
    parts, names = list(index.parts(ids)), [*(column.name for column in columns), ROW_ID]

    def as_stored() -> Iterator[pa.Table]:
        for dataset, rows, own in parts:
            done = 0
            for batch in as_columns.batches(dataset, columns, rows):
                numbered = batch.with_columns(id=own[done : (done := done + len(batch))])
                yield numbered.to_arrow().rename_columns(names)

    order = np.argsort(np.concatenate([own for *_, own in parts]))
    if shuffle is not None:
        order = order[shuffle]
    elif (np.diff(order) == 1).all():
        return as_stored()
    pieces = (batch for table in as_stored() for batch in table.to_batches())
    size = reordering.batch_rows(len(ids), sum(c.length or 1 for c in columns))
    return reordering.reordered(pieces, len(ids), order, size, scratch)
