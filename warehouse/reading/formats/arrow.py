"""Parquet and Arrow. Single values become text, which is exact, so one set of rules serves."""

import json
from collections.abc import Callable, Iterator

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ibl_core.data.vectors import is_number_list

from .. import limits
from ..decisions import source_type_of
from ..errors import damage_reported
from ..files import PARQUET, File
from .raw import Declared, RawBatch, Request, Source

_BATCH_CELLS = 1_000_000
_ERRORS = (pa.ArrowException, pl.exceptions.PolarsError, OSError, UnicodeError)
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# pandas stores a period as a count of them since 1970. Other frequencies stay counts.
_PERIODS = {"Y-DEC": "12mo", "A-DEC": "12mo", "Q-DEC": "3mo", "M": "1mo", "D": "1d", "h": "1h"}


def open_parquet(request: Request) -> Source | None:
    file = request.file
    if not file.starts_with(PARQUET):
        return None
    with damage_reported(file.name, *_ERRORS), pq.ParquetFile(file.path) as parquet:
        schema, metadata = parquet.schema_arrow, parquet.metadata
        size = sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
    limits.require_unpacked(size, file.path.stat().st_size, file.name)
    added = {name: value for name, value in file.partitions.items() if name not in schema.names}

    def batches() -> Iterator[pa.RecordBatch]:
        with pq.ParquetFile(file.path, pre_buffer=False, buffer_size=65_536) as parquet:
            for batch in parquet.iter_batches(_BATCH_CELLS // cells_in_row(metadata) or 1):
                for name, value in added.items():
                    cell = pa.scalar(None if value == _NO_PARTITION else value, pa.string())
                    batch = batch.append_column(name, pa.repeat(cell, len(batch)))
                yield batch

    return _source(file, "Parquet", schema, [*schema.names, *added], batches)


def cells_in_row(metadata: pq.FileMetaData) -> int:
    """Each number in a list counts. The first row group stands for all."""
    if not metadata.num_rows or not (group := metadata.row_group(0)).num_rows:
        return max(int(metadata.num_columns), 1)
    cells = sum(group.column(at).num_values for at in range(group.num_columns))
    return max(int(cells // group.num_rows), 1)


def open_arrow(request: Request) -> Source | None:
    file = request.file
    if not file.starts_with(b"ARROW1\0"):
        return None
    with damage_reported(file.name, *_ERRORS), file.path.open("rb") as content:
        schema = pa.ipc.open_file(content).schema

    def batches() -> Iterator[pa.RecordBatch]:
        with file.path.open("rb") as content, pa.ipc.open_file(content) as reader:
            yield from map(reader.get_batch, range(reader.num_record_batches))

    return _source(file, "Arrow", schema, schema.names, batches)


def _source(
    file: File,
    description: str,
    schema: pa.Schema,
    names: list[str],
    batches: Callable[[], Iterator[pa.RecordBatch]],
) -> Source:
    def as_raw() -> Iterator[RawBatch]:
        row = 1
        with damage_reported(file.name, *_ERRORS):
            for batch in batches():
                texts = map(_as_text, batch.columns, batch.schema)
                cells = pl.DataFrame({str(at): column for at, column in enumerate(texts)})
                lines = pl.int_range(row, row := row + len(batch), eager=True)
                yield RawBatch(
                    file.name,
                    cells.with_columns(pl.col(pl.String).replace("", None)),
                    lines,
                    original=batch,
                )

    declared, lists = {}, {}
    for position, kind in enumerate(getattr(t, "storage_type", t) for t in schema.types):
        if pa.types.is_dictionary(kind) or pa.types.is_boolean(kind):
            declared[position] = Declared("nominal")
        elif kind in (pa.string(), pa.large_string(), pa.string_view()):
            declared[position] = Declared("text")
        elif is_number_list(kind):
            lists[position] = _as_text(pa.array([], kind), schema.field(position)).dtype
        elif _is_opaque(kind):
            declared[position] = Declared("ignored")
    types = list(map(source_type_of, schema.types))
    return Source(
        file.name, description, names, as_raw, True, declared, decimal=".", types=types, lists=lists
    )


def _is_opaque(kind: pa.DataType) -> bool:
    return pa.types.is_nested(kind) or "binary" in str(kind) or "interval" in str(kind)


def _as_text(cells: pa.Array, field: pa.Field) -> pl.Series:
    """polars lacks some of Arrow's types, so those become plainer ones first."""
    cells = cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells
    cells = getattr(cells, "storage", cells)
    if is_number_list(cells.type):
        number = cells.type.value_type
        return pl.Series(
            cells.cast(pa.large_list(pa.float32() if number == pa.float16() else number))
        )
    if _is_opaque(cells.type):
        return pl.Series(
            [None if v is None else str(v) for v in cells.to_pylist()], dtype=pl.String
        )
    if pa.types.is_decimal(cells.type):
        cells = cells.cast(pa.string())
    elif pa.types.is_timestamp(cells.type):
        cells = cells.cast(pa.timestamp(cells.type.unit))  # In UTC.
    column = pl.Series(cells)
    if period := _period(field):
        offsets = (column * int(period.rstrip("modh"))).cast(str) + period.lstrip("123")
        return pl.select(
            pl.datetime(1970, 1, 1).dt.offset_by(pl.lit(offsets)).cast(str)
        ).to_series()
    if column.dtype == pl.Duration:
        column = column.dt.total_microseconds() / 1e6
    return column.dt.to_string("%H:%M:%S%.f") if column.dtype == pl.Time else column.cast(str)


def _period(field: pa.Field) -> str | None:
    """The frequency is in the type once pandas has registered it, and in the metadata before."""
    about = field.metadata or {}
    if about.get(b"ARROW:extension:name") == b"pandas.period":
        return _PERIODS.get(json.loads(about[b"ARROW:extension:metadata"])["freq"])
    return _PERIODS.get(getattr(field.type, "freq", ""))
