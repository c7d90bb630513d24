"""Writing tables for users: Parquet, or CSV that a spreadsheet will not run."""

import gzip
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import BinaryIO

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ibl_core.errors import InputError
from warehouse.reading.files import matching
from warehouse.reading.formulas import guard
from warehouse.workspace import publish

Batches = Iterable[pa.RecordBatch | pa.Table]


def write_table(path: Path, schema: pa.Schema, batches: Batches) -> int:
    """Write Parquet or CSV, as the name says, whole or not at all. Returns the number of rows."""
    with whole_file(path) as staged:
        return _write(staged, path, schema, batches)


def require_writable(path: Path, inputs: Iterable[str] = ()) -> None:
    """Refuse, before any long work, a name that cannot be written or that is one of the inputs."""
    if path.suffix.lower() in (".xlsx", ".xls", ".json", ".arff"):
        raise InputError(f"Cannot write {path}: end the name with .csv, .csv.gz, .tsv or .parquet.")
    if path.is_dir() or not path.parent.is_dir():
        problem = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
        raise InputError(f"Cannot write {path}: {problem}.")
    if path.is_file():
        given = (file for source in inputs for file in matching(source))
        if any(file.is_file() and file.samefile(path) for file in given):
            raise InputError(f"Cannot write {path}: it is the input. Choose another name.")


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Where to write, so that `path` gets all of it when the block ends, or stays as it was."""
    require_writable(path)
    if path.exists() and not path.is_file():  # A pipe or device must not be renamed over.
        yield path
        return
    final = Path(os.path.realpath(path))
    with tempfile.TemporaryDirectory(prefix=".ibl-staging-", dir=final.parent) as scratch:
        yield Path(scratch, path.name)
        publish(Path(scratch, path.name), final)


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
