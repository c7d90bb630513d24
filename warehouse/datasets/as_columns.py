"""A data set's rows in the columns of a concept, which may use some that the data set ignored."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ibl_core.arrays import Ints

from ..reading.columns.conversion import TYPES, comma_columns, convert
from ..reading.columns.scan import scan
from ..reading.decisions import Column, Form
from ..reading.formats.raw import RawBatch
from . import reordering
from .store import Dataset

_WIDER: dict[Form, Form] = {"integer": "number", "date": "datetime"}


def batches(
    dataset: Dataset, columns: Sequence[Column], rows: Ints | None = None
) -> Iterator[pl.DataFrame]:
    """All rows, or the ascending `rows`. Columns are named by position, and have one schema.

    Whole numbers are widened to fractions and dates to times, as later rows may call for. An
    ignored column comes as text.
    """
    own = {column.name: column for column in dataset.reading.columns}
    size, start = reordering.batch_rows(0, sum(c.length or 1 for c in columns)), 0
    with pq.ParquetFile(dataset.parquet, pre_buffer=False) as file:
        for batch in file.iter_batches(size):
            first, start = start, start + len(batch)
            if rows is not None:
                batch = batch.take(rows[slice(*np.searchsorted(rows, [first, start]))] - first)
            if len(batch):
                yield pl.DataFrame(
                    _values(batch, own.get(c.name), c).alias(str(at))
                    for at, c in enumerate(columns)
                )


def parsed(cells: pl.Series, column: Column) -> pl.Series:
    """Text as the reader would store it in this column."""
    column = column.model_copy(update={"form": _WIDER.get(column.form, column.form)})
    batch = RawBatch("", cells.to_frame("0"), pl.zeros(len(cells), pl.Int64, eager=True))
    return convert(scan(batch, (), comma_columns([column])), [column])[0][:, 0]


def _values(batch: pa.RecordBatch, own: Column | None, wanted: Column) -> pl.Series:
    values = pl.Series(batch[own.name] if own else pa.nulls(len(batch), pa.string()))
    if own and own.form == "vector" and wanted.kind != "vector":  # Lists have no text to parse.
        values = pl.Series(pa.nulls(len(batch), pa.string()))
    if own and "ignored" in (own.kind, wanted.kind) and wanted.kind != "vector":
        values = values.cast(pl.String)
        if own.form in ("integer", "number"):
            values = values.str.replace(".", own.decimal or ".", literal=True)
            values += f" {own.unit}".rstrip()
        if wanted.kind != "ignored":
            return parsed(values, wanted)
    if wanted.kind == "ignored":
        return values
    return values.cast(TYPES[_WIDER.get(wanted.form, wanted.form)])
