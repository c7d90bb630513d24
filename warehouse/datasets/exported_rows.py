"""Some of a data set's rows, as close as can be to how the user had them."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ibl_core.arrays import Floats, Ints
from ibl_core.errors import InputError

from ..output import is_parquet, write_table
from ..reading import files
from ..reading.columns.scan import scan
from ..reading.decisions import READER, ROW_ID
from ..reading.formats.sources import combine
from ..reading.names import SAMPLE_WEIGHT
from .store import Dataset


def read(dataset: Dataset, row_ids: Ints) -> pa.Table:
    """The rows in file order, with `row_id` and all their columns, as they were read."""
    wanted = pa.array(row_ids, pa.int64())
    with pq.ParquetFile(dataset.parquet) as file:
        parts = [part.filter(pc.is_in(part[ROW_ID], wanted)) for part in file.iter_batches()]
    return dataset.typed(pa.Table.from_batches(parts))


def with_weights(rows: pa.Table, weights: Floats | None) -> pa.Table:
    """The rows with any weights after their `row_id`, where the reader knows them for such."""
    name, taken = SAMPLE_WEIGHT, {name.lower() for name in rows.column_names}
    while name in taken:
        name = f"_{name}"
    return rows if weights is None else rows.add_column(1, name, pa.array(weights))


def write(
    dataset: Dataset,
    rows: pa.Table,
    out: Path,
    sources: Sequence[Path] = (),
    weights: Floats | None = None,
) -> int:
    """Write some of the data set's rows. Returns their number.

    A CSV has each cell as `sources` spell it, if those are still the files that were ingested.
    """
    # Another reader may take other lines for rows.
    if sources and not is_parquet(out) and dataset.reading.reader == READER:
        rows = _as_spelled(rows, dataset, sources)
    rows = with_weights(rows, weights)
    return write_table(out, rows.schema, rows.to_batches())


def _as_spelled(rows: pa.Table, dataset: Dataset, sources: Sequence[Path]) -> pa.Table:
    if not all(file.is_file() for source in sources for file in files.matching(source)):
        return rows  # A pipe cannot be read again.
    with tempfile.TemporaryDirectory(prefix="ibl-") as scratch:
        try:
            given = files.resolve(sources, Path(scratch))
        except InputError:  # The file has gone.
            return rows
        if files.content_hash(given) != dataset.content_hash:
            return rows
        cells = pa.concat_tables(_cells(given, dataset, rows[ROW_ID].to_numpy()))
        files.require_unchanged(given)
    for at, column in enumerate(dataset.reading.columns):
        # Among fewer rows, and commas, 1,234 or 01/02/2024 could be read the other way.
        if column.decimal != "," and column.date_order is None and column.form != "vector":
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
