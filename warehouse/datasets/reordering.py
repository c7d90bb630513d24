"""Rows in any order, without holding them all."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

BATCH_CELLS = 1_000_000
_MOST_BATCHES = 256
"""Each batch read leaves a piece for each batch yielded, so their number must stay modest."""


def batch_rows(rows: int, columns: int) -> int:
    """How many of a table's rows to handle at a time."""
    return max(BATCH_CELLS // columns, -(-rows // _MOST_BATCHES), 1)


def rows_in_order(
    path: Path, columns: Sequence[str], width: int, rows: NDArray[np.int64]
) -> Iterator[pa.Table]:
    """Batches that hold a Parquet file's distinct `rows`, of `width` values, in the order given."""
    with pq.ParquetFile(path, pre_buffer=False) as file:
        total = file.metadata.num_rows
        size = batch_rows(total, width)
        batches = file.iter_batches(size, columns=list(columns))
        yield from reordered(batches, total, rows, size, path.parent)


def reordered(
    batches: Iterable[pa.RecordBatch], total: int, rows: NDArray[np.int64], size: int, folder: Path
) -> Iterator[pa.Table]:
    """Of `total` rows that come in `batches`, those at the positions `rows`, `size` at a time.

    One pass deals them into a scratch file, by the batch that each belongs to. It lies in `folder`,
    because the system's temporary folder is often memory, and has no name, so that a killed run
    leaves nothing.
    """
    place = np.full(total, -1)
    place[rows] = np.arange(len(rows))
    pieces: list[list[tuple[int, int]]] = [[] for _ in range(0, len(rows), size)]
    with tempfile.TemporaryFile(dir=folder) as scratch:
        start = 0
        for batch in batches:
            places, start = place[start : start + len(batch)], start + len(batch)
            order = np.argsort(places)
            edges = np.searchsorted(places[order], size * np.arange(len(pieces) + 1))
            dealt = batch.add_column(0, "place", pa.array(places)).take(order)
            for number in np.flatnonzero(np.diff(edges)):
                piece = dealt[edges[number] : edges[number + 1]].serialize()
                pieces[number].append((scratch.tell(), scratch.write(piece)))
        for spans in pieces:
            parts = []
            for offset, length in spans:
                scratch.seek(offset)
                parts.append(pa.ipc.read_record_batch(scratch.read(length), dealt.schema))
            table = pa.Table.from_batches(parts).combine_chunks()
            yield table.remove_column(0).take(np.argsort(table.column(0).to_numpy()))
