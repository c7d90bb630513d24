"""Text cells into typed columns, as decided."""

from collections.abc import Sequence

import polars as pl

from ..decisions import Column, Form
from ..values import DATE_FORMS, NUMBER_FORMS
from .scan import Scan

TYPES: dict[Form, pl.DataType] = {
    "integer": pl.Int64(),
    "number": pl.Float64(),
    "date": pl.Date(),
    "datetime": pl.Datetime("us"),
    "time": pl.Time(),
    "text": pl.String(),
    "vector": pl.List(pl.Float64),
}
STRAYS = pl.Schema(
    {"file": pl.String(), "line": pl.Int64(), "column": pl.String(), "text": pl.String()}
)


def comma_columns(columns: Sequence[Column]) -> frozenset[str]:
    return frozenset(str(at) for at, column in enumerate(columns) if column.decimal == ",")


def parse_alike(some: Sequence[Column], others: Sequence[Column]) -> bool:
    """Whether two sets of decisions turn the same cells into the same values."""

    def effect(column: Column) -> object:
        tokens = column.missing_tokens if column.form == "text" else ()
        conventions = column.decimal or ".", column.date_order or "dmy"
        return column.form, conventions, column.unit, tokens, column.merged

    return list(map(effect, some)) == list(map(effect, others))


def convert(scan: Scan, columns: Sequence[Column]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The typed columns, and the stray cells that had to become missing."""
    typed_at = [at for at, column in enumerate(columns) if column.form != "text"]
    unparsed = scan.others.filter(pl.col("form") != "token", pl.col("column").is_in(typed_at))
    others = unparsed.partition_by("column", as_dict=True)
    typed, strays = [], [pl.DataFrame(schema=STRAYS)]
    for at, (column, texts, numbers) in enumerate(
        zip(columns, scan.texts, scan.numbers, strict=False)
    ):
        if column.form == "vector":
            given = scan.batch.cells[:, at]
            is_list = given.dtype == pl.List  # Else it is empty, or inference has refused it.
            typed.append(given if is_list else given.clear(len(given)).cast(TYPES["vector"]))
            continue
        if column.form == "text":
            changes = dict.fromkeys(column.missing_tokens) | column.merged
            typed.append(texts.replace(changes) if changes else texts)
            continue
        is_number = column.form in ("integer", "number")
        values = numbers if is_number else numbers.clear(len(numbers)).cast(pl.Datetime("us"))
        is_stray = None if is_number or not numbers.count() else numbers.is_not_null()
        if (parsed := others.get((at,))) is not None:
            fits, value = _fitting(column)
            good = parsed.filter(fits)
            if good.height:
                values = values.fill_null(
                    texts.replace_strict(good["text"], good[value], default=None)
                )
            if good.height < parsed.height:
                unfit = texts.is_in(parsed.filter(~fits)["text"].implode())
                is_stray = unfit if is_stray is None else is_stray | unfit
        if is_stray is not None:
            cells = pl.DataFrame({"line": scan.batch.lines, "text": texts}).filter(is_stray)
            placed = cells.with_columns(file=pl.lit(scan.batch.file), column=pl.lit(column.name))
            strays.append(placed.select(STRAYS.names()))
        typed.append(values.cast(TYPES[column.form], strict=False))
    return pl.DataFrame(typed), pl.concat(strays)


def _fitting(column: Column) -> tuple[pl.Expr, str]:
    """Which parsed cells suit the column, and where their value is."""
    form = pl.col("form")
    if column.form in ("integer", "number"):
        return form.is_in(NUMBER_FORMS) & pl.col("unit").is_in(
            ["", column.unit]
        ), column.decimal or "."
    return form.is_in(["time"] if column.form == "time" else DATE_FORMS), column.date_order or "dmy"
