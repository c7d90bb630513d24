"""Writing tables for users: Parquet, or CSV that a spreadsheet will not run."""

import gzip
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedIOBase
from pathlib import Path
from typing import BinaryIO

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from .output import require_writable
from .reading.formulas import guard
from .workspace import Workspace, publish

Batches = Iterable[pa.RecordBatch | pa.Table]


def write_table(path: Path, schema: pa.Schema, batches: Batches) -> int:
    """Write Parquet or CSV, as the name says, whole or not at all. Returns the number of rows."""
    with whole_file(path) as staged:
        return _write(staged, path, schema, batches)


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Where to write, so that `path` gets all of it when the block ends, or stays as it was."""
    require_writable(path)
    if path.exists() and not path.is_file():  # A pipe or device must not be renamed over.
        yield path
        return
    final = Path(os.path.realpath(path))
    # Scratch is claimed as in a workspace, so that what a killed writer left is known for dead.
    beside = Workspace(final.parent)
    with suppress(OSError):
        beside.sweep()
    with beside.staging() as scratch:
        staged = scratch / final.name
        yield staged
        if final.exists():
            _copy_permissions(final, staged)
        publish(staged, final)


def _copy_permissions(old: Path, new: Path) -> None:
    status = old.stat()
    for owner in ((-1, status.st_gid), (status.st_uid, -1)):
        with suppress(OSError):  # Only root may give a file away.
            os.chown(new, *owner)
    shutil.copymode(old, new)


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def write_csv(
    out: BinaryIO | BufferedIOBase, schema: pa.Schema, batches: Batches, delimiter: str = ","
) -> int:
    """Write a header and rows as UTF-8, with formulas guarded. Returns the number of rows."""
    positions = [str(position) for position in range(len(schema))]

    def write(frame: pl.DataFrame) -> None:
        cells = pl.DataFrame([_as_cells(column) for column in frame])
        out.write(cells.write_csv(include_header=False, separator=delimiter).encode())

    write(pl.DataFrame([schema.names], schema=positions, orient="row"))
    rows = 0
    for batch in batches:
        write(pl.DataFrame(batch.rename_columns(positions)))
        rows += batch.num_rows
    return rows


def _write(path: Path, named: Path, schema: pa.Schema, batches: Batches) -> int:
    suffixes = [suffix.lower() for suffix in named.suffixes]
    if is_parquet(named):
        rows = 0
        with pq.ParquetWriter(path, schema) as writer:
            for batch in batches:
                writer.write(batch)
                rows += batch.num_rows
        return rows
    with gzip.open(path, "wb") if suffixes[-1:] == [".gz"] else path.open("wb") as out:
        return write_csv(out, schema, batches, "\t" if ".tsv" in suffixes else ",")


def _as_cells(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
        texts = [None if value is None else str(value) for value in column.to_list()]
        column = pl.Series(column.name, texts, pl.String)
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        return guard(column.cast(pl.String))
    return column
