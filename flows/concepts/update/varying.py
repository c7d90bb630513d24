"""Taking up the columns that were constant or empty in a concept's first rows, once they vary."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from ....warehouse.concepts.history import RowIndex
from ....warehouse.datasets import Dataset, as_columns
from ....warehouse.reading.decisions import Column, Reading
from ....warehouse.reading.files import File
from ....warehouse.reading.options import ReadOptions
from ....warehouse.reading.table import read_into

_IDLE = ("constant", "empty")


def started_to_vary(reading: Reading, learned: Dataset, offered: Sequence[Dataset]) -> list[Column]:
    """The constant or empty columns in which an offered row differs from the learned ones."""
    idle = [c for c in reading.columns if c.kind == "ignored" and c.reason in _IDLE]
    if not idle:
        return []
    used = [column.model_copy(update={"kind": "nominal"}) for column in idle]
    before = next(as_columns.batches(learned, used, np.arange(1))).row(0)
    varying = {
        column.name
        for dataset in offered
        for batch in as_columns.batches(dataset, used)
        for column, values, value in zip(idle, batch, before, strict=True)
        if column.name in dataset.reading.names and values.ne_missing(value).any()
    }
    return [column for column in idle if column.name in varying]


def read_again(reading: Reading, columns: list[Column], index: RowIndex, scratch: Path) -> Reading:
    """The reading with these columns as one file of all the rows would give them."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    path, names = folder / "cells.csv", [column.name for column in columns]
    # The first field keeps a row of missing values from being a blank line.
    with path.open("wb") as out:
        header = pl.DataFrame([["-", *names]], orient="row")
        header.write_csv(out, include_header=False, quote_style="always")
        for dataset, rows, _ in index.parts(index.stored_ids):
            for cells in as_columns.batches(dataset, columns, rows):
                cells.select(pl.lit(0), pl.all()).write_csv(out, include_header=False)
    options = ReadOptions(
        delimiter=",",
        header=True,
        skip=0,
        encoding="utf-8",
        multiline=True,
        decimal=next((c.decimal for c in reading.columns if c.decimal), reading.options.decimal),
        date_order=next((c.date_order for c in reading.columns if c.date_order), None),
        verbatim=tuple(column.name for column in columns if column.verbatim),
    )
    file = File.at(path, ", ".join(dataset.sources))
    found = read_into(folder, [file], options, None, None).reading.columns[1:]
    anew = dict(zip(names, found, strict=True))
    return reading.model_copy(
        update={"columns": tuple(anew.get(c.name, c) for c in reading.columns)}
    )
