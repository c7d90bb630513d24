"""Reading tidy files whole into Parquet."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ibl_core.errors import InputError
from warehouse.reading.decisions import ROW_ID, Column, Reading
from warehouse.reading.files import File
from warehouse.reading.options import ReadOptions


@dataclass(frozen=True)
class Table:
    reading: Reading
    rows: int
    missing: list[int]
    distinct: list[int | None]
    layout: list[str]
    notes: list[str]


def read_into(
    folder: Path,
    files: list[File],
    options: ReadOptions,
    like: Reading | None,
    earlier: Reading | None,
) -> Table:
    header = options.header is not False and not options.names
    if files[0].starts_with(b"ARROW1"):
        frame = pl.read_ipc(files[0].path.read_bytes())
    else:
        frame = pl.read_csv(
            files[0].path, has_header=header, null_values=["?"], infer_schema_length=None
        )
        if not header:
            frame.columns = list(options.names) or [f"c{i}" for i in range(frame.width)]

    def named(column: str) -> str:
        if column not in frame.columns and not column.lstrip("-").isdigit():
            raise InputError(f"{files[0].name} has no column {column!r}.")
        return column if column in frame.columns else frame.columns[int(column)]

    target = (
        named(options.target)
        if options.target
        else next((c for c in frame.columns if c.lower() in ("class", "label", "target")), None)
    )
    frame = frame.cast(
        {named(c): pl.String for c in [*options.nominal, *([target] if target else [])]}
    )
    if target and options.labels:
        frame = frame.with_columns(pl.col(target).replace(options.labels))
    columns = tuple(
        Column(name=c.name, kind="numeric" if c.dtype.is_numeric() else "nominal") for c in frame
    )
    frame.with_row_index(ROW_ID).cast({ROW_ID: pl.Int64}).write_parquet(folder / "rows.parquet")
    for name in ("rejected", "strays"):
        pl.DataFrame(schema={"line": pl.Int64}).write_parquet(folder / f"{name}.parquet")
    reading = Reading(options=options, columns=columns, target=target, header=header)
    return Table(
        reading,
        frame.height,
        [c.null_count() for c in frame],
        [c.drop_nulls().n_unique() for c in frame],
        [],
        [],
    )
