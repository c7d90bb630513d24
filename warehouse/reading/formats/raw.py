"""What every kind of file is reduced to: named columns, and batches of cells as text."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import polars as pl
import pyarrow as pa

from ..decisions import Kind, Rejected
from ..options import Order


@dataclass(frozen=True)
class RawBatch:
    """Rows whose columns are named "0", "1", …, and the line on which each row starts."""

    file: str
    cells: pl.DataFrame
    lines: pl.Series
    rejected: list[Rejected] = field(default_factory=list)
    skipped: int = 0
    guarded: bool = True  # Whether a formula may have an apostrophe before it.
    original: pa.RecordBatch | None = None  # The same rows, where the file has types of its own.
    source: "Source | None" = None  # Set once files are combined.


@dataclass(frozen=True)
class Declared:
    """What a file says of a column. "text" may still prove to be an identifier or a date."""

    kind: Kind | Literal["text"]
    values: tuple[str, ...] = ()


@dataclass(frozen=True)
class Expected:
    """What an earlier file of the same data leads one to expect of this one."""

    names: Sequence[str] = ()
    headerless: bool = False
    categories: Mapping[str, Collection[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Source:
    """An opened file. A name is "" where the file gives none.

    The last `optional` columns may be no more than trailing delimiters. `decimal` and `date_order`
    are what the file itself fixes. `batches` starts from the first row each time it is called.
    """

    file: str
    description: str
    names: list[str]
    batches: Callable[[], Iterator[RawBatch]]
    header: bool = True
    optional: int = 0
    declared: dict[int, Declared] = field(default_factory=dict)
    target: int | None = None
    delimiter: str | None = None
    decimal: Literal["."] | None = None
    headings: Sequence[str] = ()  # The names before they were made unique and matched.
    date_order: Order | None = None
    types: Sequence[str | None] = ()  # Each column's Arrow type, where the file has one but text.
    titles: int = 0  # The lines above the table.


def positions(count: int) -> list[str]:
    """Names that are safe in polars, which would take a user's `^a$` for a pattern."""
    return [str(position) for position in range(count)]
