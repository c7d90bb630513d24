"""Chosen rows of a Parquet file in any order, without holding them all."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from warehouse.reading.decisions import ROW_ID

BATCH_CELLS = 1_000_000
_MOST_BATCHES = 256
"""Each batch read leaves a piece for each batch yielded, so their number must stay modest."""


def rows_in_order(
    path: Path, columns: Sequence[str], rows: NDArray[np.int64]
) -> Iterator[pa.Table]:
    """Batches that hold the file's distinct `rows`, by position, in the order given.

    One pass deals the rows into a scratch file, by the batch that each belongs to. That file lies
    beside the data, because the system's temporary folder is often memory, and has no name, so
    that a killed run leaves nothing.
    """
    with (
        pq.ParquetFile(path, pre_buffer=False) as file,
        tempfile.TemporaryFile(dir=path.parent) as scratch,
    ):
        total = file.metadata.num_rows
        size = max(BATCH_CELLS // len(columns), -(-total // _MOST_BATCHES))
        place = np.full(total, -1)
        place[rows] = np.arange(len(rows))
        pieces: list[list[tuple[int, int]]] = [[] for _ in range(0, len(rows), size)]
        start = 0
        for read in file.iter_batches(size, columns=list(columns)):
            places, start = place[start : start + len(read)], start + len(read)
            order = np.argsort(places)
            edges = np.searchsorted(places[order], size * np.arange(len(pieces) + 1))
            dealt = read.append_column(ROW_ID, pa.array(places)).take(order)
            for batch in np.flatnonzero(np.diff(edges)):
                piece = dealt[edges[batch] : edges[batch + 1]].serialize()
                pieces[batch].append((scratch.tell(), scratch.write(piece)))
        del place
        for spans in pieces:
            parts = []
            for offset, length in spans:
                scratch.seek(offset)
                parts.append(pa.ipc.read_record_batch(scratch.read(length), dealt.schema))
            table = pa.Table.from_batches(parts).combine_chunks()
            yield table.drop_columns(ROW_ID).take(np.argsort(table[ROW_ID].to_numpy()))
