"""Which columns say nothing about likeness: identifiers, row numbers, free text and constants."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow.parquet as pq

from .. import limits
from ..decisions import Column
from ..names import SAMPLE_WEIGHT, SOURCE_ROW_ID

_EXACTLY_COUNTED_CELLS = 5_000_000
_COLUMNS_AT_ONCE = 100
_MOST_LISTED_CATEGORIES = 10_000
# These match a name's words, in lower case with single spaces.
_INDEX = re.compile(r"index|idx|row|rownames|unnamed 0( \d+)?|(index )?level 0|")
_KEY = re.compile(
    r"id( .*)?|(.* )?(id|uuid|guid|code)"
    r"|(.* )?(user|customer|client|patient|order|item|product|row|object|geo|[ufgop])id( \d+)?"
)
_NUMBERING = re.compile(
    r"(?!.*\bof\b)(.* )?(key|no|nr|number|serial|phone)"
    r"|(?!.*(ac|br|cov|flu|hum|lip|pa|qu|ro|sol|val)id$).*\w{3}id"  # PARCELID, but not "paid".
)
_POSTCODE = re.compile(r"(.* )?(zip|plz|fips|(zip|post|postal|pin) ?code)")
_QUANTITY = re.compile(
    r"\b(age|year|month|week|day|hour|minute|second|time|dose|size|length|height|weight|depth"
    r"|distance|temperature|speed|price|salary|income|amount|quantity|score|level|experience)s?\b"
)
_OF_THE_DAY = ("empty", "constant", "as asked", "as declared")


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
        if column.form == "vector":  # The footer counts the gaps within lists too.
            with pq.ParquetFile(parquet) as file:
                missing = sum(
                    b[0].null_count for b in file.iter_batches(4096, columns=[column.name])
                )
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
    return (distinct > 100 and distinct > 0.7 * present) or (
        present >= 10 and distinct > 0.9 * present
    )


def is_code(name: str, numbers: pl.Series) -> bool:
    """Whether a column's numbers are the names of categories."""
    words = _words(name)
    if _POSTCODE.fullmatch(words):
        return True
    return bool(_KEY.fullmatch(words)) and numbers.drop_nulls().n_unique() * 2 <= numbers.count()


def names_a_key(name: str) -> bool:
    return any(pattern.fullmatch(_words(name)) for pattern in (_KEY, _NUMBERING))


def all_categories(parquet: Path, column: Column, summary: Summary) -> tuple[str, ...]:
    """Numbers among words, as in 2, 4, more, are not spelled out while a column's form is open."""
    distinct = summary.distinct or 0
    if column.kind != "nominal" or not len(column.categories) < distinct <= _MOST_LISTED_CATEGORIES:
        return column.categories
    with pq.ParquetFile(parquet) as file:
        stored = (
            batch[0].drop_null().unique() for batch in file.iter_batches(columns=[column.name])
        )
        values = {value for some in stored for value in some.to_pylist()}
    return tuple(sorted({*column.categories, *values}))


def lasting_reason(saved: Column | None) -> str | None:
    """Why a column was ignored in an earlier file, if that holds for every file of the data."""
    is_lasting = saved and saved.kind == "ignored" and saved.reason not in _OF_THE_DAY
    return saved.reason if saved and is_lasting and saved.form != "vector" else None


def exported_weights(columns: Sequence[Column], position: int) -> str | None:
    """The reason to ignore a coreset's weights, which would give its classes away."""
    follows_id = position > 0 and columns[position - 1].name.startswith(SOURCE_ROW_ID)
    is_named = columns[position].name.lstrip("_") == SAMPLE_WEIGHT
    return "the exported rows' weights" if follows_id and is_named else None


def reason_to_ignore(column: Column, position: int, summary: Summary, header: bool) -> str | None:
    if column.form == "vector":
        return column.reason
    if not summary.present:
        return "empty"
    if column.name == SOURCE_ROW_ID:
        return "the file's own row_id"
    is_single = summary.distinct == 1 if column.form == "text" else summary.low == summary.high
    if is_single and not summary.missing and summary.rows > 1:
        return "constant"
    if summary.distinct is None:
        return None
    # pandas and R leave the name of their index blank, and readr then calls it ...1.
    is_blank = header and position == 0 and column.name in ("c0", "...1")
    words = "" if is_blank else _words(column.name)
    share = summary.distinct / summary.present
    is_named = summary.present >= 3 and any(
        pattern.fullmatch(words) and share > least
        for pattern, least in ((_INDEX, 0.5), (_KEY, 0.5), (_NUMBERING, 0.9))
    )
    if column.form == "integer":
        is_year = summary.low >= 1800 and summary.high <= 2100
        if is_blank or words.startswith("unnamed 0"):
            return None if is_year else "row number"
        if not is_year and _counts_rows(words, position, summary, is_named):
            return "row number"
        is_long_key = words == "c0" and summary.low >= 5000 and summary.high >= 1_000_000
        is_key = is_named or (is_long_key and share > 0.9 and summary.present >= 20)
        return "identifier" if is_key else None
    is_long = (summary.length or 0) > 40
    is_key = is_named and (share == 1 or summary.distinct > 100)
    if is_key or mostly_distinct(summary.distinct, summary.present):
        seldom = "identifier" if share > 0.9 or is_named else "categories that seldom repeat"
        return column.reason or ("free text" if is_long else seldom)
    return "free text" if is_long and summary.distinct > max(100, summary.present / 5) else None


def _counts_rows(words: str, position: int, summary: Summary, is_named: bool) -> bool:
    """Each whole number once, unless the name says that it measures something."""
    is_run = summary.high - summary.low + 1 == summary.rows and not summary.missing
    if not is_run or (summary.distinct or 0) <= 0.97 * summary.rows:
        return False
    if _QUANTITY.search(words) and not is_named:
        return False
    if summary.low in (0, 1):
        return summary.rows >= 10 or is_named or words == "c0"
    return position == 0 and summary.low >= 1000 and summary.rows >= 10


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
