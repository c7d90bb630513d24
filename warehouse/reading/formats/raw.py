"""What a format is given, and what it gives back: named columns and batches of cells as text.

Only lists of numbers keep their type.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import polars as pl
import pyarrow as pa

from ..decisions import Kind, Rejected
from ..files import File
from ..options import ReadOptions
from . import text


@dataclass(frozen=True)
class Request:
    """A file to open, and what an earlier file of the same data leads one to expect of it.

    With `every_line`, a line that may be data is rejected, and never skipped, if it is no row.
    """

    file: File
    options: ReadOptions
    names: Sequence[str] = ()
    target: str | None = None
    headerless: bool = False
    categories: Mapping[str, Collection[str]] = field(default_factory=dict)
    every_line: bool = False

    @cached_property
    def encoding(self) -> str:
        return self.options.encoding or text.detect_encoding(self.file)

    def blocks(self) -> Iterator[bytes]:
        return text.blocks(self.file, self.encoding, strict=not self.options.encoding)


@dataclass(frozen=True)
class RawBatch:
    """Rows whose columns are named "0", "1", …, and the line on which each row starts."""

    file: str
    cells: pl.DataFrame
    lines: pl.Series
    rejected: list[Rejected] = field(default_factory=list)
    skipped: int = 0
    original: pa.RecordBatch | None = None  # The same rows, where the file has types of its own.
    source: "Source | None" = None  # Set once files are combined.

    def without(self, lines: Collection[int]) -> "RawBatch":
        keep = ~self.lines.is_in(list(lines))
        return replace(self, cells=self.cells.filter(keep), lines=self.lines.filter(keep))

    def rejecting(self, reasons: Mapping[int, str], delimiter: str) -> "RawBatch":
        """With these lines rejected, each for its reason."""
        if not reasons:
            return self
        chosen = self.lines.is_in(list(reasons))
        rows = zip(self.lines.filter(chosen), self.cells.filter(chosen).rows(), strict=True)
        rejected = [replace(r, reason=reasons.get(r.line, r.reason)) for r in self.rejected] + [
            Rejected(self.file, line, reasons[line], delimiter.join(cell or "" for cell in row))
            for line, row in rows
        ]
        return replace(self.without(reasons), rejected=sorted(rejected, key=lambda r: r.line))


@dataclass(frozen=True)
class Declared:
    """What a file says of a column. "text" may still prove to be an identifier or a date."""

    kind: Kind | Literal["text"]
    values: tuple[str, ...] = ()


@dataclass(frozen=True)
class Source:
    """An opened file. `batches` starts from the first row each time it is called."""

    file: str
    description: str
    names: list[str]  # "" where the file gives none.
    batches: Callable[[], Iterator[RawBatch]]
    header: bool = True
    declared: dict[int, Declared] = field(default_factory=dict)
    target: int | None = None
    delimiter: str | None = None
    decimal: Literal["."] | None = None  # Where the format fixes it.
    headings: Sequence[str] = ()  # The names before they were made unique and matched.
    types: Sequence[str | None] = ()  # Only if cells are typed: Arrow's name for each but text.
    lists: dict[int, pl.DataType] = field(default_factory=dict)  # The columns of number lists.
    titles: int = 0  # The lines above the table.
    notes: set[str] = field(default_factory=set)  # Complete once the batches have been read.


def positions(count: int) -> list[str]:
    """Names that are safe in polars, which would take a user's `^a$` for a pattern."""
    return [str(position) for position in range(count)]
