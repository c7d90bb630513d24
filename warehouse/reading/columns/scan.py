"""One look at a batch, shared by profiling and conversion.

Plain numbers are cast column by column. All other cells, of all columns, are counted together and
parsed once for each distinct text, so the cost hardly depends on how wide the table is.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from .. import values
from ..formats.raw import RawBatch
from ..formulas import unguard


@dataclass(frozen=True)
class Scan:
    """`texts` are trimmed, and `numbers` holds the plain ones among them.

    `others` has the rest: `column`, `text` and `count`, beside what `values.parse` makes of them.
    In the `commas` columns a plain number has a decimal comma. A list's text is "list of 3".
    """

    batch: RawBatch
    texts: pl.DataFrame
    numbers: pl.DataFrame
    others: pl.DataFrame
    commas: frozenset[str]


def scan(batch: RawBatch, missing: Sequence[str], commas: frozenset[str] = frozenset()) -> Scan:
    lists = [cells for cells in batch.cells if cells.dtype == pl.List]
    texts = batch.cells.with_columns(
        ("list of " + c.list.len().cast(str)).alias(c.name) for c in lists
    )
    numbers = _plain_numbers(texts, commas)
    if untidy := _with_other_cells(texts, numbers):
        padded = flagged(
            texts, untidy, pl.all().str.contains(f"^[{values.BLANKS}']|[{values.BLANKS}]$")
        )
        if padded:
            trimmed = pl.col(padded).str.strip_chars(values.BLANKS).replace("", None)
            texts = texts.with_columns(unguard(trimmed) if batch.original is None else trimmed)
            numbers = numbers.with_columns(_plain_numbers(texts[padded], commas))
    if missing:
        codes = pl.Series(missing).cast(pl.Float64, strict=False).drop_nulls().to_list()
        kept = [
            text.set(text.is_in(missing) | number.is_in(codes).fill_null(False), None)
            for text, number in zip(texts, numbers, strict=True)
        ]
        texts = pl.DataFrame(kept)
        numbers = _plain_numbers(texts, commas)
    others = counted(
        [
            texts[name].filter(numbers[name].is_null()) if numbers[name].count() else texts[name]
            for name in _with_other_cells(texts, numbers)
        ]
    )
    return Scan(batch, texts, numbers, others.hstack(values.parse(others["text"])), commas)


def counted(columns: Sequence[pl.Series]) -> pl.DataFrame:
    """How often each text occurs in each column, in order of first appearance."""
    schema = pl.Schema({"column": pl.Int32(), "text": pl.String(), "count": pl.Int64()})
    if not columns:
        return pl.DataFrame(schema=schema)
    owners = pl.concat(
        pl.repeat(int(column.name), len(column), dtype=pl.Int32, eager=True) for column in columns
    )
    cells = pl.DataFrame({"column": owners, "text": pl.concat(columns)})
    counts = cells.group_by("column", "text", maintain_order=True).len("count")
    return counts.drop_nulls("text").cast(schema)


def flagged(frame: pl.DataFrame, names: Collection[str], test: pl.Expr) -> list[str]:
    """Those of the named columns in which any cell passes the test."""
    if not names:
        return []
    found = frame[list(names)].select(test.any()).row(0)
    return [name for name, passed in zip(names, found, strict=True) if passed]


def _plain_numbers(texts: pl.DataFrame, commas: frozenset[str]) -> pl.DataFrame:
    if swapped := [name for name in texts.columns if name in commas]:
        texts = texts.with_columns(pl.col(swapped).str.replace_many([",", "."], [".", ","]))
    numbers = texts.cast(pl.Float64, strict=False)
    if unbounded := flagged(numbers, numbers.columns, ~pl.all().is_finite()):
        finite = pl.when(pl.col(unbounded).is_finite()).then(pl.col(unbounded))
        numbers = numbers.with_columns(finite)
    return numbers


def _with_other_cells(texts: pl.DataFrame, numbers: pl.DataFrame) -> list[str]:
    pairs = zip(texts, numbers, strict=True)
    return [text.name for text, number in pairs if number.null_count() > text.null_count()]
