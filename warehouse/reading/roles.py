"""Which columns say nothing about likeness: identifiers, row numbers, free text and constants."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow.parquet as pq

from warehouse.reading import limits
from warehouse.reading.decisions import Column
from warehouse.reading.names import SOURCE_ROW_ID

_EXACTLY_COUNTED_CELLS = 5_000_000
_COLUMNS_AT_ONCE = 100
_IDENTIFYING_WORDS = {"id", "uuid", "guid", "key", "code", "no", "nr", "number", "serial", "phone"}
_IDENTIFYING_NAMES = {"index", "idx", "row", "rownames", "unnamed 0", "index level 0", ""}


@dataclass(frozen=True)
class Summary:
    """A stored column. `distinct` is for text and whole numbers, and estimated in large tables."""

    rows: int
    missing: int
    distinct: int | None = None
    low: Any = None
    high: Any = None
    length: float | None = None

    @property
    def present(self) -> int:
        return self.rows - self.missing


def summarise(parquet: Path, columns: Sequence[Column], rows: int) -> list[Summary]:
    """Missing counts and ranges come from the file's footer, so decimals are not read again."""
    footer = pq.read_metadata(parquet)
    groups = [footer.row_group(index) for index in range(footer.num_row_groups)]
    counts = _counts(parquet, columns, rows)
    summaries = []
    for at, column in enumerate(columns):
        parts = [group.column(at + 1).statistics for group in groups]
        missing = sum(part.null_count for part in parts)
        ranged = [part for part in parts if column.form != "text" and part.has_min_max]
        distinct = counts.get(f"{at} distinct")
        summaries.append(
            Summary(
                rows,
                missing,
                distinct=distinct and min(distinct - bool(missing), rows - missing),
                low=min((part.min_raw for part in ranged), default=None),
                high=max((part.max_raw for part in ranged), default=None),
                length=counts.get(f"{at} length"),
            )
        )
    return summaries


def _counts(parquet: Path, columns: Sequence[Column], rows: int) -> dict[str, Any]:
    """Distinct values, null among them, and the mean length of text."""
    stored = pl.scan_parquet(parquet, glob=False, hive_partitioning=False)
    stored = stored.rename({column.name: str(at) for at, column in enumerate(columns)})
    discrete = [str(at) for at, column in enumerate(columns) if column.form in ("text", "integer")]
    is_small = rows * len(discrete) <= _EXACTLY_COUNTED_CELLS
    step = limits.COLUMNS if is_small else max(_COLUMNS_AT_ONCE, len(discrete) // 10)
    counts: dict[str, Any] = {}
    for start in range(0, len(discrete), step):
        distinct = pl.all().n_unique() if is_small else pl.all().approx_n_unique()
        query = stored.select(discrete[start : start + step]).select(
            distinct.name.suffix(" distinct"),
            pl.col(pl.String).str.len_bytes().mean().name.suffix(" length"),
        )
        counts |= query.collect(engine="in-memory" if is_small else "streaming").row(0, named=True)
    return counts


def mostly_distinct(distinct: int, present: int) -> bool:
    """Whether text repeats too seldom for one row ever to match another."""
    return (distinct > 100 and distinct * 2 > present) or (
        present >= 10 and distinct > 0.9 * present
    )


def reason_to_ignore(column: Column, position: int, summary: Summary) -> str | None:
    if not summary.present:
        return "empty"
    if column.name == SOURCE_ROW_ID:
        return "the file's own row_id"
    is_single = summary.distinct == 1 if column.form == "text" else summary.low == summary.high
    if is_single and not summary.missing and summary.rows > 1:
        return "constant"
    if summary.distinct is None:
        return None
    is_named = _is_named_as_identifier(column.name) and summary.present >= 3
    is_named &= summary.distinct * 2 > summary.present
    if column.form == "integer":
        return _reason_for_integers(column, position, summary, summary.distinct, is_named)
    is_long = (summary.length or 0) > 40
    if mostly_distinct(summary.distinct, summary.present) or (
        is_named and summary.distinct == summary.present
    ):
        return "free text" if is_long else "identifier"
    return "free text" if is_long and summary.distinct > max(100, summary.present / 5) else None


def _reason_for_integers(
    column: Column, position: int, summary: Summary, distinct: int, is_named: bool
) -> str | None:
    """Being nearly unique is not enough, since many a measurement is."""
    is_unnamed_first = position == 0 and column.name == "c0"
    is_run = summary.high - summary.low + 1 == summary.rows and distinct > 0.97 * summary.rows
    is_year = summary.low >= 1800 and summary.high <= 2100
    if is_run and not summary.missing and not is_year:
        counts_rows = summary.low in (0, 1) and (summary.rows >= 10 or is_named or is_unnamed_first)
        if counts_rows or (position == 0 and summary.low >= 1000 and summary.rows >= 10):
            return "row number"
    is_long_key = is_unnamed_first and summary.low >= 5000 and summary.present >= 20
    return "identifier" if is_named or (is_long_key and distinct > 0.9 * summary.present) else None


def _is_named_as_identifier(name: str) -> bool:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    if " ".join(words) in _IDENTIFYING_NAMES or words[0] == "id":
        return True
    is_joined = re.fullmatch(
        r"(user|customer|client|patient|order|item|product|row|u|p)id", words[-1]
    )
    return bool(is_joined) or (words[-1] in _IDENTIFYING_WORDS and "of" not in words)
