"""Files for users: written whole or not at all, never over a workspace's own, and CSV guarded."""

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

from ibl_core.errors import InputError

from .reading.formulas import guard
from .workspace import OWNED, Workspace, publish

Batches = Iterable[pa.RecordBatch | pa.Table]
_OTHER_FORMATS = (".xlsx", ".xls", ".json", ".arff", ".toml")


def require_unowned(path: Path, workspace: Workspace | None = None) -> None:
    """Refuse an output that cannot be written, or that is a file of any workspace."""
    if problem := _unusable(path) or _owned(path, workspace):
        raise InputError(f"Cannot write {path}: {problem}.")


def _unusable(path: Path) -> str | None:
    folder = _real(path).parent
    if path.is_dir():
        return "it is a folder"
    if is_written_in_place(path):
        return None
    if not folder.is_dir():
        return f"there is no folder {folder if path.parent.is_dir() else path.parent}"
    if not os.access(folder, os.W_OK | os.X_OK):
        return f"the folder {folder} is read-only"
    if path.suffix.lower() in _OTHER_FORMATS:
        return "end the name with .csv, .csv.gz, .tsv or .parquet"
    return None


def _owned(path: Path, workspace: Workspace | None) -> str | None:
    real = _real(path)
    around = map(Workspace, (*real.parents, *path.absolute().parents))
    owners = [found for found in around if os.path.exists(found.format_file)]  # noqa: PTH110
    for owner in [workspace, *owners] if workspace else owners:
        for name in OWNED:
            if any(is_same(owner.root / name, place) for place in (real, *real.parents)):
                part = "holds the views of" if name == owner.database.name else "belongs to"
                return f"it {part} the workspace {owner.root}. Choose another name"
    return None


def is_written_in_place(path: Path) -> bool:
    """A pipe or device must not be renamed over."""
    return path.exists() and not path.is_file()


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def is_same(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return _real(one) == _real(other)


def write_table(path: Path, schema: pa.Schema, batches: Batches) -> int:
    """Write Parquet or CSV, as the name says, whole or not at all. Returns the number of rows."""
    with whole_file(path) as staged:
        return _write(staged, path, schema, batches)


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Where to write, so that `path` gets all of it when the block ends, or stays as it was."""
    require_unowned(path)
    if is_written_in_place(path):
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
    if isinstance(column.dtype, pl.List | pl.Array) and column.dtype.inner.is_numeric():
        # polars writes only structs as JSON.
        cells = column.to_frame("v").to_struct(column.name).struct.json_encode()
        return cells.str.strip_prefix('{"v":').str.strip_suffix("}").replace("null", None)
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
        texts = [None if value is None else str(value) for value in column.to_list()]
        column = pl.Series(column.name, texts, pl.String)
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        return guard(column.cast(pl.String))
    return column
