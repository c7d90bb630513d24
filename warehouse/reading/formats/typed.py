"""Files that hold typed cells: Parquet, Arrow and spreadsheets.

Their cells are written out as text, which is exact, so that one set of rules serves every file.
"""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ibl_core.errors import InputError

from .. import limits
from ..decisions import source_type_of
from ..errors import EmptyFileError
from ..files import File
from ..options import ReadOptions
from .delimited import open_delimited
from .raw import Declared, Expected, RawBatch, Source, positions

_BATCH_CELLS = 1_000_000
_DAYS_OF_BARE_TIMES = ("1899-12-31 ", "1904-01-01 ")  # In Excel's two date systems.


def open_parquet(file: File) -> Source:
    def batches() -> Iterator[pa.RecordBatch]:
        with pq.ParquetFile(file.path, pre_buffer=False, buffer_size=65_536) as parquet:
            yield from parquet.iter_batches(_BATCH_CELLS // max(len(schema), 1))

    with _damage_reported(file), pq.ParquetFile(file.path) as parquet:
        schema, metadata = parquet.schema_arrow, parquet.metadata
        size = sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
    limits.require_unpacked(size, file.path.stat().st_size, file.name)
    return _source(file, "Parquet", schema, lambda: _as_raw(file, batches()))


def open_arrow(file: File) -> Source:
    def batches() -> Iterator[pa.RecordBatch]:
        with file.path.open("rb") as content, pa.ipc.open_file(content) as reader:
            yield from map(reader.get_batch, range(reader.num_record_batches))

    with _damage_reported(file), file.path.open("rb") as content:
        schema = pa.ipc.open_file(content).schema
    return _source(file, "Arrow", schema, lambda: _as_raw(file, batches()))


def open_spreadsheet(file: File, options: ReadOptions, expected: Expected) -> Source:
    """A sheet has titles and blank rows as text files do, so it is read as one."""
    import fastexcel

    with _damage_reported(file, fastexcel.FastExcelError, zipfile.BadZipFile):
        if file.starts_with(b"PK"):
            _require_workbook(file)
        book = fastexcel.read_excel(file.path.read_bytes())
        load = partial(book.load_sheet, header_row=None, skip_rows=0)
        sheets = [load(n, dtypes="string") for n in _sheets(file, book.sheet_names, options.sheet)]
        most = max((sheet.width * sheet.height for sheet in sheets), default=0)
        if not most:
            raise EmptyFileError(f"{file.name} is empty.")
        # A cover or a page of notes often comes first.
        sheet = next(sheet for sheet in sheets if sheet.width * sheet.height * 5 >= most)
        name = sheet.name
        limits.require_columns(sheet.width, file.name)
        numbers = load(name, dtypes="float").to_polars()
        columns = list(map(_with_all_digits, sheet.to_polars(), numbers))
    cells = pl.all().str.replace_all(r"\r\n?", "\n")
    rows = pl.DataFrame(list(map(_with_bare_times, columns))).select(cells)
    texts = [part.write_csv(include_header=False).encode() for part in rows.iter_slices(50_000)]
    as_csv = options.model_copy(update={"delimiter": ","})
    source = open_delimited(file.name, lambda: iter(texts), as_csv, expected, encoding="")
    others = [other for other in book.sheet_names if other != name]
    unread = f" (not read: {', '.join(others)}; choose with `sheet`)" if others else ""
    return replace(source, description=f"sheet {name}{unread}, {source.description}", decimal=".")


def _require_workbook(file: File) -> None:
    with zipfile.ZipFile(file.path) as archive:
        members = archive.infolist()
    if not any(m.filename.startswith("xl/") or m.filename == "content.xml" for m in members):
        raise InputError(f"{file.name} is a zip archive, not a table. Unpack it first.")
    size = sum(member.file_size for member in members)
    limits.require_unpacked(size, file.path.stat().st_size, file.name)
    if size > limits.SHEET_BYTES:
        raise InputError(
            f"{file.name} decompresses to more than the limit of "
            f"{limits.SHEET_BYTES // limits.MB:,} MB for a workbook. Save it as CSV."
        )


def _sheets(file: File, names: list[str], wanted: str | None) -> list[str]:
    if wanted is None:
        return names
    if wanted in names:
        return [wanted]
    if wanted in positions(len(names)):
        return [names[int(wanted)]]
    raise InputError(f"{file.name} has no sheet {wanted!r}. It has: {', '.join(names)}.")


def _with_all_digits(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """As text, fastexcel rounds a number to nine decimals."""
    is_rounded = (texts.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(is_rounded, texts).alias(texts.name)


def _with_bare_times(texts: pl.Series) -> pl.Series:
    """A time comes dated on the workbook's first day. Durations that run past it stay dated."""
    dated = texts.filter(texts.str.contains(r"^\d{4}-\d\d-\d\d \d"))
    for day in _DAYS_OF_BARE_TIMES:
        if dated.str.starts_with(day).all():
            texts = texts.str.strip_prefix(day)
    return texts


def _source(
    file: File, kind: str, schema: pa.Schema, batches: Callable[[], Iterator[RawBatch]]
) -> Source:
    limits.require_columns(len(schema), file.name)
    declared = {}
    for position, column in enumerate(schema.types):
        if pa.types.is_dictionary(column) or pa.types.is_boolean(column):
            declared[position] = Declared("nominal")
        elif column in (pa.string(), pa.large_string(), pa.string_view()):
            declared[position] = Declared("text")
        elif pa.types.is_nested(column) or "binary" in str(column):
            declared[position] = Declared("ignored")
    types = list(map(source_type_of, schema.types))
    return Source(
        file.name, kind, schema.names, batches, declared=declared, decimal=".", types=types
    )


def _as_raw(file: File, batches: Iterator[pa.RecordBatch]) -> Iterator[RawBatch]:
    row = 1
    with _damage_reported(file):
        for batch in batches:
            frame = pl.DataFrame(batch.rename_columns(positions(batch.num_columns)))
            cells = frame.select(_as_text(column) for column in frame)
            lines = pl.int_range(row, row + cells.height, eager=True)
            yield RawBatch(file.name, cells, lines, guarded=False, original=batch)
            row += cells.height


def _as_text(column: pl.Series) -> pl.Expr | pl.Series:
    cells = pl.col(column.name)
    if column.dtype.is_nested() or column.dtype == pl.Binary:
        texts = [None if value is None else str(value) for value in column.to_list()]
        return pl.Series(column.name, texts, pl.String)
    if column.dtype == pl.Duration:
        cells = cells.dt.total_microseconds() / 1e6
    elif column.dtype == pl.Time:
        cells = cells.dt.to_string("%H:%M:%S%.f")
    return cells.cast(pl.String).replace("", None)


@contextmanager
def _damage_reported(file: File, *more: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, pl.exceptions.PolarsError, OSError, UnicodeError, *more) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{file.name} is damaged, or of a kind that is not read: {cause}"
        ) from error
