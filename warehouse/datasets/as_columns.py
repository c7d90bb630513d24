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
                if not len(rows) or first > rows[-1]:
                    return
                batch = batch.take(rows[slice(*np.searchsorted(rows, [first, start]))] - first)
            if len(batch):
                yield pl.DataFrame(
                    _values(batch, own.get(c.name), c).alias(str(at))
                    for at, c in enumerate(columns)
                )


def keys(dataset: Dataset, columns: Sequence[Column], rows: Ints) -> Iterator[pl.DataFrame]:
    """As `batches`, but as text that is the same whatever a file's types: 7, 007 and 7.0 are 7."""
    for batch in batches(dataset, columns, rows):
        yield pl.DataFrame(map(_as_key, batch, columns))


def _as_key(values: pl.Series, column: Column) -> pl.Series:
    texts = values.cast(pl.String)
    if column.kind == "ignored" and column.form != "text":
        # Plain digits stay text, since a float would round a long number.
        others = texts.set(texts.str.contains(r"^\d+$").fill_null(False), None)
        texts = _parsed(others, column).cast(pl.String).fill_null(texts).alias(texts.name)
    return texts.str.replace(r"^0*(\d+)(\.0*)?$", "${1}")


def _parsed(cells: pl.Series, column: Column) -> pl.Series:
    """Text as the reader would store it in this column."""
    column = column.model_copy(update={"form": _WIDER.get(column.form, column.form)})
    batch = RawBatch("", cells.to_frame("0"), pl.zeros(len(cells), pl.Int64, eager=True))
    return convert(scan(batch, (), comma_columns([column])), [column])[0][:, 0]


def _values(batch: pa.RecordBatch, own: Column | None, wanted: Column) -> pl.Series:
    values = pl.Series(batch[own.name] if own else pa.nulls(len(batch), pa.string()))
    if own and own.form == "vector" and wanted.kind != "vector":  # Lists have no text to parse.
        values = pl.Series(pa.nulls(len(batch), pa.string()))
    if own and (own.kind != wanted.kind or own.kind == "ignored") and wanted.kind != "vector":
        values = values.cast(pl.String)
        if own.form in ("integer", "number"):
            values = values.str.replace(".", own.decimal or ".", literal=True)
            values += f" {own.unit}".rstrip()
        if wanted.kind != "ignored":
            return _parsed(values, wanted)
    if wanted.kind == "ignored":
        return values
    return values.cast(TYPES[_WIDER.get(wanted.form, wanted.form)])
