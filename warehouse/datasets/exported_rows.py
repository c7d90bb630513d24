"""Some of a data set's rows, as close as can be to how the user had them."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ibl_core.arrays import Ints
from ibl_core.errors import InputError

from ..reading import files
from ..reading.columns.scan import scan
from ..reading.decisions import ROW_ID
from ..reading.formats.sources import combine
from ..writing import is_parquet, write_table
from .store import Dataset


def export(dataset: Dataset, row_ids: Ints, out: Path, source: str | None = None) -> int:
    """Write the rows in file order, with `row_id` and all their columns. Returns their number.

    A CSV has each cell as `source` spells it, if that is still the file that was ingested.
    Otherwise, and in Parquet, the values are as they were read.
    """
    wanted = pa.array(row_ids, pa.int64())
    with pq.ParquetFile(dataset.parquet) as file:
        parts = [part.filter(pc.is_in(part[ROW_ID], wanted)) for part in file.iter_batches()]
    rows = pa.Table.from_batches(parts)
    if source is not None and not is_parquet(out):
        rows = _as_spelled(rows, dataset, source)
    return write_table(out, rows.schema, rows.to_batches())


def _as_spelled(rows: pa.Table, dataset: Dataset, source: str) -> pa.Table:
    if Path(source).is_fifo():
        return rows
    with tempfile.TemporaryDirectory(prefix="ibl-") as scratch:
        try:
            given = files.resolve(source, Path(scratch))
        except InputError:  # It is a data set's name, or the file has gone.
            return rows
        if files.content_hash(given) != dataset.content_hash:
            return rows
        cells = pa.concat_tables(_cells(given, dataset, rows[ROW_ID].to_numpy()))
        files.require_unchanged(given)
    for at, column in enumerate(dataset.reading.columns):
        # Among fewer rows, and commas, 1,234 or 01/02/2024 could be read the other way.
        if column.decimal != "," and column.date_order is None:
            rows = rows.set_column(at + 1, column.name, cells.column(at))
    return rows


def _cells(given: list[files.File], dataset: Dataset, row_ids: Ints) -> Iterator[pa.Table]:
    start = 0
    for batch in combine(given, dataset.reading.options).batches():
        end = start + batch.cells.height
        chosen = row_ids[(start <= row_ids) & (row_ids < end)] - start
        if len(chosen):
            yield scan(replace(batch, cells=batch.cells[chosen]), ()).texts.to_arrow()
        start = end
